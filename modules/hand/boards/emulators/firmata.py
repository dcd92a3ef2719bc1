"""StandardFirmata 2.5 on an Arduino Mega: servos and analog inputs, with no I2C or serial pass-through.

A pseudo-terminal has no DTR line, so opening the port does not reset this board as it does a real one.
"""

from flowhand.modules.hand.boards.emulators.firmware import Firmware
from flowhand.modules.hand.boards.protocols.board import seven_bit
from flowhand.modules.hand.boards.protocols.firmata import sysex

PINS, A0, SYSEX_BUFFER, MAX_ROUNDS = 70, 54, 64, 8
INPUT, OUTPUT, ANALOG, PWM, SERVO, PULL_UP = 0, 1, 2, 3, 4, 11
VERSION, NAME = bytes([2, 5]), b"StandardFirmata.ino"
DATA_BYTES = {0x90: 2, 0xC0: 1, 0xD0: 1, 0xE0: 2, 0xF4: 2, 0xF5: 2}


def _capabilities(pin: int) -> bytes:
    modes = [INPUT, 1, PULL_UP, 1, OUTPUT, 1] if pin >= 2 else []
    modes += [ANALOG, 10] * (pin >= A0) + [PWM, 8] * (2 <= pin <= 13 or 44 <= pin <= 46) + [SERVO, 14] * (pin >= 2)
    return bytes([*modes, 0x7F])


class FirmataFirmware(Firmware):
    def power_up(self) -> None:
        self._message = bytearray()
        self._interval, self._reported = 0.019, self.now
        self._pulses = [1500] * PINS
        self._reset()

    def _reset(self) -> None:
        self._modes = [ANALOG if pin >= A0 else OUTPUT for pin in range(PINS)]
        self._values = [0] * PINS
        self._limits = [(544, 2400)] * PINS
        self._reporting: set[int] = set()
        for pin in range(PINS):
            self.drive(pin, None)

    def advance(self, seconds: float) -> bytes:
        super().advance(seconds)
        rounds = int((self.now - self._reported) / self._interval)  # a real board is never kept waiting for a core
        self._reported += rounds * self._interval
        return min(rounds, MAX_ROUNDS) * b"".join(self._report(channel) for channel in sorted(self._reporting))

    def receive(self, data: bytes) -> bytes:
        return b"".join(map(self._take, data))

    def _take(self, byte: int) -> bytes:
        message = self._message
        if message[:1] == b"\xf0":  # nothing but F7 ends a sysex, not even a reset
            if byte != 0xF7:
                message += bytes([byte]) * (len(message) <= SYSEX_BUFFER)
                return b""
            body, self._message = bytes(message[1:]), bytearray()
            return self._sysex(body[0], body[1:]) if body else b""
        if byte & 0x80:
            message.clear()
        elif not message:
            return b""
        message.append(byte)
        command = message[0] if message[0] >= 0xF0 else message[0] & 0xF0
        if command == 0xF0 or len(message) <= DATA_BYTES.get(command, 0):
            return b""
        self._message = bytearray()
        return self._command(command, message[0] & 0x0F, bytes(message[1:]))

    def _command(self, command: int, channel: int, data: bytes) -> bytes:
        if command == 0xF9:
            return b"\xf9" + VERSION
        if command == 0xC0:
            return self._set_reporting(channel, bool(data[0]))
        if command == 0xF4:
            return self._set_mode(*data)
        if command == 0xE0:
            self._write(channel, data[0] | data[1] << 7)
        elif command == 0xFF:
            self._reset()
        return b""

    def _sysex(self, command: int, data: bytes) -> bytes:
        words = [low | high << 7 for low, high in zip(data[1::2], data[2::2], strict=False)]
        pin = data[0] if data and data[0] < PINS else None
        if command == 0x79:
            return sysex(0x79, VERSION + b"".join(map(seven_bit, NAME)))
        if command == 0x6B:
            return sysex(0x6C, b"".join(map(_capabilities, range(PINS))))
        if command == 0x69:
            return sysex(0x6A, bytes([0x7F] * A0) + bytes(range(PINS - A0)))
        if command == 0x6D and pin is not None:
            value = self._values[pin]
            return sysex(0x6E, bytes([pin, self._modes[pin]]) + seven_bit(value)[: 1 + (value > 0x7F)])
        if command == 0x7A and len(data) >= 2:
            self._interval = max(data[0] | data[1] << 7, 1) / 1000
        elif command == 0x6F and pin is not None and len(data) >= 2:
            self._write(pin, words[0] if words else data[1])
        elif command == 0x70 and pin is not None and len(words) >= 2:
            self._limits[pin] = words[0], words[1]
            return self._set_mode(pin, SERVO)
        return b""

    def _set_mode(self, pin: int, mode: int) -> bytes:
        if not 2 <= pin < PINS:
            return b""
        self._modes[pin], self._values[pin] = mode, 0
        self.drive(pin, self._pulses[pin] if mode == SERVO and pin < 64 else None)
        return self._set_reporting(pin - A0, mode == ANALOG) if pin >= A0 else b""

    def _set_reporting(self, channel: int, on: bool) -> bytes:
        self._reporting = self._reporting | {channel} if on else self._reporting - {channel}
        return self._report(channel) if on else b""

    def _report(self, channel: int) -> bytes:
        return bytes([0xE0 | channel]) + seven_bit(self.analog(channel))

    def _write(self, pin: int, value: int) -> None:
        if self._modes[pin] in (SERVO, PWM):
            self._values[pin] = value
        if self._modes[pin] == SERVO and pin < 64:
            shortest, longest = self._limits[pin]
            if value < 544:
                value = shortest + min(value, 180) * (longest - shortest) // 180
            self._pulses[pin] = min(max(value, shortest), longest)
            self.drive(pin, self._pulses[pin])
