"""STS3215 or SCS0009 servos. They have no watchdog. Speed and load read 0."""

from collections.abc import Iterator

from flowhand.modules.hand.boards.emulators.bus import BusFirmware
from flowhand.modules.hand.boards.protocols import feetech
from flowhand.modules.hand.boards.protocols.bus import Packet

MODELS = {"sts": 777, "scs": 1284}
TABLE_SIZE = 256
TORQUE, GOAL, POSITION, STATUS = 40, 42, 56, 65


class FeetechFirmware(BusFirmware):
    address_size = 1

    def power_up(self) -> None:
        self._order = feetech.BYTE_ORDER[self.setup.series]
        self.has_sync_read = self.setup.series == "sts"
        super().power_up()

    def new_table(self, id: int) -> bytearray:
        series, table = self.setup.series, bytearray(TABLE_SIZE)
        words = {3: MODELS[series], 11: feetech.STEPS[series] - 1, 16: 1000, GOAL: self._position(id)}
        for address, value in (words | ({48: 1000} if series == "sts" else {})).items():
            table[address : address + 2] = value.to_bytes(2, self._order)
        table[5], table[55 if series == "sts" else 48], table[62], table[63] = id, 1, 74, 30
        return table

    def get(self, id: int, address: int) -> int:
        """Return a two-byte register."""
        return int.from_bytes(self.tables[id][address : address + 2], self._order)

    def _position(self, id: int) -> int:
        return self.plant.encoder(id) % feetech.STEPS[self.setup.series]

    def requests(self, data: bytes) -> Iterator[tuple[Packet, int]]:
        return feetech.frames(data)

    def status(self, id: int, error: int = 0, data: bytes = b"") -> bytes:
        return feetech.pack(Packet(id, error | self.tables[id][STATUS], data))

    def ping(self, id: int) -> bytes:
        return self.status(id)

    def read(self, id: int, address: int, size: int) -> bytes:
        self.tables[id][POSITION : POSITION + 2] = self._position(id).to_bytes(2, self._order)
        return self.status(id, 0, bytes(self.tables[id][address : address + min(size, 244)]))

    def write(self, id: int, address: int, data: bytes) -> int:
        table = self.tables[id]
        data = data[: max(POSITION - address, 0)]  # what follows is read-only
        table[address : address + len(data)] = data
        if TORQUE < address <= GOAL < address + len(data):  # a new goal turns the torque on
            table[TORQUE] = 1
        goal = 0 if self.get(id, GOAL) & feetech.SIGN else self.get(id, GOAL)
        self.drive(id, min(max(goal, self.get(id, 9)), self.get(id, 11)) if table[TORQUE] == 1 else None)
        return 0
