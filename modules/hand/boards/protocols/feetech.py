"""Feetech bus servos: the STS series (STS3215), and the SCS series (SCS0009), which has the other byte order."""

import math
import re
from collections.abc import Iterator
from typing import Literal

from flowhand.modules.hand.boards.link import Link
from flowhand.modules.hand.boards.protocols.board import ServoFault, Setup
from flowhand.modules.hand.boards.protocols.bus import Bus, Packet, Register

SERIES, MAX_ANGLE, MAX_TORQUE, MODE = Register(3, 1), Register(11, 2), Register(16, 2), Register(33, 1)
TORQUE_ENABLE, GOAL_POSITION, GOAL_SPEED = Register(40, 1), Register(42, 2), Register(46, 2)
TORQUE_LIMIT, PRESENT_POSITION = Register(48, 2), Register(56, 2)  # on an SCS, address 48 is the EEPROM's lock

SIGN = 0x8000
SCS_SERIES = 5
STEPS = {"sts": 4096, "scs": 1024}
BYTE_ORDER: dict[str, Literal["little", "big"]] = {"sts": "little", "scs": "big"}
FAULTS = {0x01: "a wrong supply voltage", 0x02: "an angle sensor fault", 0x04: "overheating", 0x08: "too much current"}
FAULTS |= {0x20: "overload"}


def pack(packet: Packet) -> bytes:
    body = bytes([packet.id, len(packet.data) + 2, packet.code]) + packet.data
    return b"\xff\xff" + body + bytes([~sum(body) & 0xFF])


def frames(data: bytes) -> Iterator[tuple[Packet, int]]:
    """Yield each complete packet whose checksum is right, and where it ends."""
    done = 0
    for header in re.finditer(rb"(?=\xff\xff[^\xff][^\x00\x01])", data):
        start = header.start()
        end = start + 4 + data[start + 3]
        if start >= done and end <= len(data) and sum(data[start + 2 : end]) & 0xFF == 0xFF:
            done = end
            yield Packet(data[start + 2], data[start + 4], data[start + 5 : end - 1]), end


class Feetech(Bus):
    baud = 1_000_000
    address_size = 1
    torque_enable, goal_position, present_position = TORQUE_ENABLE, GOAL_POSITION, PRESENT_POSITION
    speed_limit = GOAL_SPEED
    pack = staticmethod(pack)

    def __init__(self, link: Link, setup: Setup) -> None:
        super().__init__(link, setup)
        self.has_sync_read = setup.series == "sts"

    @staticmethod
    def replies(data: bytes) -> list[Packet]:
        return [packet for packet, _ in frames(data)]

    def encode(self, value: int, size: int) -> bytes:
        return (value if value >= 0 else SIGN | -value).to_bytes(size, BYTE_ORDER[self.setup.series])

    def decode(self, data: bytes) -> int:
        value = int.from_bytes(data, BYTE_ORDER[self.setup.series])
        return -(value ^ SIGN) if value & SIGN else value

    def check(self, reply: Packet) -> None:
        if reply.code:
            causes = " and ".join(cause for bit, cause in FAULTS.items() if reply.code & bit) or f"error {reply.code}"
            raise ServoFault(f"servo {reply.id} on {self.link.port} reports {causes}. Free it, and check its supply.")

    def configure(self) -> None:
        ids, scs = self.setup.servos, self.setup.series == "scs"
        for id in ids:  # with the wrong byte order every goal would be wild, and address 48 would unlock the EEPROM
            if (self.read_one(id, SERIES).data == bytes([SCS_SERIES])) != scs:
                raise ServoFault(
                    f"servo {id} on {self.link.port} is not of the {self.setup.series.upper()} series. "
                    'Set series = "sts" or "scs" in the options of the profile\'s [boards.Feetech].'
                )
        for id, value in zip(ids, self.read_all(MAX_ANGLE if scs else MODE, ids), strict=True):
            if (value == 0) == scs:
                raise ServoFault(
                    f"servo {id} on {self.link.port} is set to turn like a wheel. Put it in position mode."
                )
        self.write_checked(MAX_TORQUE if scs else TORQUE_LIMIT, dict.fromkeys(ids, round(1000 * self.setup.torque)))
        speeds = (min(math.ceil(speed), SIGN - 1) for speed in self.setup.speeds)
        self.write_checked(GOAL_SPEED, dict(zip(ids, speeds, strict=True)))
