"""XL330-M288 servos. Velocity and current read 0, and the profile's torques stand in for the current limit."""

from collections.abc import Iterator

from flowhand.modules.hand.boards.emulators.bus import BusFirmware
from flowhand.modules.hand.boards.protocols import dynamixel
from flowhand.modules.hand.boards.protocols.bus import Packet

MODEL, FIRMWARE, TABLE_SIZE = 1200, 52, 147
REBOOT, DAMAGED = 0x08, 0x100
UNKNOWN, BAD_CRC, OUT_OF_RANGE, TOO_SHORT, OVER_LIMIT, NO_ACCESS = 2, 3, 4, 5, 6, 7
MODE, CURRENT_LIMIT, MAX_POSITION, MIN_POSITION, TORQUE, HARDWARE_ERROR = 11, 38, 48, 52, 64, 70
P_GAIN, WATCHDOG, GOAL_CURRENT, GOAL, POSITION = 84, 98, 102, 116, 132
TRIPPED = 0xFF

# address: (size, value at power-up)
WRITABLE = {8: (1, 1), 9: (1, 250), 10: (1, 0), MODE: (1, 3), 20: (4, 0), CURRENT_LIMIT: (2, 1750), 63: (1, 53)}
WRITABLE |= {MAX_POSITION: (4, 4095), MIN_POSITION: (4, 0), TORQUE: (1, 0), 65: (1, 0), 68: (1, 2), WATCHDOG: (1, 0)}
RESET_BY_MODE = {80: (2, 0), 82: (2, 0), P_GAIN: (2, 400), GOAL_CURRENT: (2, 1750), 108: (4, 0), 112: (4, 0)}
WRITABLE |= RESET_BY_MODE | {100: (2, 885), 104: (4, 0), GOAL: (4, 0)}
FIXED = {0: (2, MODEL), 6: (1, FIRMWARE), 144: (2, 50), 146: (1, 30)}
VALUES = {MODE: (0, 1, 3, 4, 5, 16), TORQUE: (0, 1), WATCHDOG: range(128), CURRENT_LIMIT: range(1751)}


def _fill(table: bytearray, items: dict[int, tuple[int, int]]) -> None:
    for address, (size, value) in items.items():
        table[address : address + size] = value.to_bytes(size, "little", signed=value < 0)


class DynamixelFirmware(BusFirmware):
    address_size = 2
    _heard = 0.0

    def new_table(self, id: int) -> bytearray:
        table = bytearray(TABLE_SIZE)
        _fill(table, WRITABLE | FIXED | {7: (1, id), GOAL: (4, self.plant.encoder(id))})
        return table

    def get(self, id: int, address: int) -> int:
        size = WRITABLE[address][0]
        return int.from_bytes(self.tables[id][address : address + size], "little", signed=size > 1)

    def shut_down(self, id: int, cause: int) -> None:
        """Suffer a hardware error: bit 2 is overheating, bit 5 overload."""
        self.tables[id][HARDWARE_ERROR] |= cause
        self.tables[id][TORQUE] = 0
        self.drive(id, None)

    def advance(self, seconds: float) -> bytes:
        for id, table in self.tables.items():
            if table[TORQUE] and 0 < table[WATCHDOG] < TRIPPED and self.now - self._heard > 0.02 * table[WATCHDOG]:
                table[WATCHDOG] = TRIPPED
                self.drive(id, self.plant.encoder(id))
        return super().advance(seconds)

    def requests(self, data: bytes) -> Iterator[tuple[Packet, int]]:
        for packet, sound, end in dynamixel.frames(data):
            self._heard = self.now
            yield packet if sound else Packet(packet.id, DAMAGED, b""), end

    def status(self, id: int, error: int = 0, data: bytes = b"") -> bytes:
        alert = dynamixel.ALERT if self.tables[id][HARDWARE_ERROR] else 0
        return dynamixel.pack(Packet(id, dynamixel.STATUS, bytes([error | alert]) + data))

    def ping(self, id: int) -> bytes:
        return self.status(id, 0, bytes(self.tables[id][0:2] + self.tables[id][6:7]))

    def read(self, id: int, address: int, size: int) -> bytes:
        if address + size > TABLE_SIZE:
            return self.status(id, NO_ACCESS)
        _fill(self.tables[id], {POSITION: (4, self.plant.encoder(id))})
        return self.status(id, 0, bytes(self.tables[id][address : address + size]))

    def other(self, id: int, request: Packet) -> bytes:
        if request.code != REBOOT:
            return self.status(id, BAD_CRC if request.code == DAMAGED else UNKNOWN)
        reply = self.status(id)
        self.tables[id][TORQUE:] = self.new_table(id)[TORQUE:]
        self.drive(id, None)
        return reply

    def write(self, id: int, address: int, data: bytes) -> int:
        table = self.tables[id]
        while data:
            if address not in WRITABLE or (address < TORQUE and table[TORQUE]):
                return NO_ACCESS
            if len(data) < (size := WRITABLE[address][0]):
                return TOO_SHORT
            value = int.from_bytes(data[:size], "little", signed=size > 1)
            if error := self._refusal(id, address, value):
                return error
            table[address : address + size] = data[:size]
            if address == MODE:
                _fill(table, RESET_BY_MODE | {GOAL_CURRENT: (2, self.get(id, CURRENT_LIMIT))})
            elif address in (TORQUE, GOAL):
                table[TORQUE] &= not table[HARDWARE_ERROR]
                self.drive(id, self.get(id, GOAL) if table[TORQUE] else None)
            address, data = address + size, data[size:]
        return 0

    def _refusal(self, id: int, address: int, value: int) -> int:
        table = self.tables[id]
        if (address in VALUES and value not in VALUES[address]) or (address >= 100 and table[WATCHDOG] == TRIPPED):
            return OUT_OF_RANGE
        if address == GOAL_CURRENT and abs(value) > self.get(id, CURRENT_LIMIT):
            return OVER_LIMIT
        if address == GOAL and table[MODE] == 3:
            return 0 if self.get(id, MIN_POSITION) <= value <= self.get(id, MAX_POSITION) else OVER_LIMIT
        return 0
