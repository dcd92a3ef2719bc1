"""An SSC-32U with nothing on its own inputs. It has no watchdog, and pulses on when the host falls silent."""

import math
import re

from flowhand.modules.hand.boards.emulators.firmware import Firmware, Pulses

CHANNELS, MAX_LINE = 32, 1024
VERSION = b"SSC32-V2.50USB\r"
_MOVE = r"#(\d{1,2})(?:L|P(\d{1,5})(?:S(\d{1,5}))?)"


class SSC32Firmware(Firmware):
    def power_up(self) -> None:
        self._pulses = Pulses(self, CHANNELS)
        self._line = b""
        self._busy_until = 0.0
        self._analog: set[str] = set()

    def advance(self, seconds: float) -> bytes:
        self._pulses.advance(seconds)
        return super().advance(seconds)

    def receive(self, data: bytes) -> bytes:
        *lines, rest = (self._line + data.translate(None, b" \t\n").upper()).split(b"\r")
        self._line = rest[-MAX_LINE:]
        return b"".join(self._run(line.rpartition(b"\x1b")[2].decode("ascii", "replace")) for line in lines)

    def _run(self, line: str) -> bytes:
        pulses = self._pulses
        if line == "VER":
            return VERSION
        if line == "Q":
            return b"+" if self.now < self._busy_until else b"."
        if re.fullmatch(r"(QP\d{1,2})+", line):
            return bytes(int(pulses.width[int(channel) % CHANNELS] // 10) for channel in line.split("QP")[1:])
        if re.fullmatch(r"(V[A-H])+", line):
            return bytes(map(self._read_input, line[1::2]))
        if (stop := re.fullmatch(r"STOP(\d{1,2})", line)) and (channel := int(stop[1])) < CHANNELS:
            pulses.aim(channel, pulses.width[channel])
        elif move := re.fullmatch(rf"(?:{_MOVE})+(?:T(?P<time>\d{{1,5}}))?", line):
            self._move(re.findall(_MOVE, line), int(move["time"] or 0) / 1000)
        return b""

    def _read_input(self, pin: str) -> int:
        """The first read finds the pin still pulled up."""
        value = 0 if pin in self._analog else 255
        self._analog.add(pin)
        return value

    def _move(self, servos: list[tuple[str, str, str]], duration: float) -> None:
        """All the servos of a line arrive together: `T` is a floor on the time, and each `S` a ceiling on a speed."""
        widths, targets = self._pulses.width, {}
        for number, pulse, speed in servos:
            if (channel := int(number)) < CHANNELS:
                targets[channel] = target = int(pulse or 0) and min(max(int(pulse), 500), 2500)
                if int(speed or 0) and target and widths[channel]:
                    duration = max(duration, abs(target - widths[channel]) / int(speed))
        for channel, target in targets.items():
            self._pulses.aim(channel, target, abs(target - widths[channel]) / duration if duration else math.inf)
        self._busy_until = max(self._busy_until, self.now + duration)
