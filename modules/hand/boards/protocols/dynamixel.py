"""Dynamixel Protocol 2.0, for X-series servos with current control (XL330, XC330)."""

import math
import re
from collections.abc import Iterator

from flowhand.modules.hand.boards.link import LinkError
from flowhand.modules.hand.boards.protocols.board import Goals, ServoFault
from flowhand.modules.hand.boards.protocols.bus import Bus, Packet, Register

HEADER, STATUS, ALERT = b"\xff\xff\xfd\x00", 0x55, 0x80
PLAIN, STUFFED = b"\xff\xff\xfd", b"\xff\xff\xfd\xfd"

MODE, CURRENT_LIMIT, TORQUE_ENABLE, HARDWARE_ERROR = Register(11, 1), Register(38, 2), Register(64, 1), Register(70, 1)
GAINS = Register(84, 2), Register(82, 2), Register(80, 2)  # P, I, D
WATCHDOG, GOAL_CURRENT, PROFILE_VELOCITY = Register(98, 1), Register(102, 2), Register(112, 4)
GOAL_POSITION, PRESENT_POSITION = Register(116, 4), Register(132, 4)

CURRENT_LIMITED_POSITION = 5
WATCHDOG_UNITS = 20  # 400 ms: later than our own watchdog, so it acts only if this process cannot
VELOCITY_UNIT = 0.229 * 4096 / 60  # steps a second
CRC_ERROR = 3
REFUSALS = {
    1: "it could not be carried out",
    2: "unknown instruction",
    4: "a value is out of range",
    5: "too few bytes",
    6: "a value is beyond the servo's own limit",
    7: "the register cannot be written",
}
FAULTS = {0x01: "a wrong supply voltage", 0x04: "overheating", 0x08: "an encoder fault", 0x10: "an electrical fault"}
FAULTS |= {0x20: "overload"}


def _crc_of_byte(crc: int) -> int:
    for _ in range(8):
        crc = (crc << 1 ^ (0x8005 if crc & 0x8000 else 0)) & 0xFFFF
    return crc


_CRC_TABLE = [_crc_of_byte(byte << 8) for byte in range(256)]


def crc16(data: bytes) -> int:
    """CRC-16/UMTS."""
    crc = 0
    for byte in data:
        crc = (crc << 8 & 0xFFFF) ^ _CRC_TABLE[crc >> 8 ^ byte]
    return crc


def pack(packet: Packet) -> bytes:
    body = (bytes([packet.code]) + packet.data).replace(PLAIN, STUFFED)
    frame = HEADER + bytes([packet.id]) + (len(body) + 2).to_bytes(2, "little") + body
    return frame + crc16(frame).to_bytes(2, "little")


def frames(data: bytes) -> Iterator[tuple[Packet, bool, int]]:
    """Yield each complete packet, whether its CRC is right, and where it ends. Stuffing keeps headers out of bodies."""
    for header in re.finditer(re.escape(HEADER), data):
        start = header.start()
        end = start + 7 + int.from_bytes(data[start + 5 : start + 7], "little")
        if start + 10 <= end <= len(data):
            body = data[start + 7 : end - 2].replace(STUFFED, PLAIN)
            sound = crc16(data[start : end - 2]) == int.from_bytes(data[end - 2 : end], "little")
            yield Packet(data[start + 4], body[0], body[1:]), sound, end


class Dynamixel(Bus):
    baud = 57600
    address_size = 2
    torque_enable, goal_position, present_position = TORQUE_ENABLE, GOAL_POSITION, PRESENT_POSITION
    speed_limit = PROFILE_VELOCITY
    pack = staticmethod(pack)

    @staticmethod
    def replies(data: bytes) -> list[Packet]:
        return [
            Packet(packet.id, packet.data[0], packet.data[1:])
            for packet, sound, _ in frames(data)
            if sound and packet.code == STATUS and packet.data and packet.data[0] != CRC_ERROR  # that one is retried
        ]

    def encode(self, value: int, size: int) -> bytes:
        return value.to_bytes(size, "little", signed=value < 0)

    def decode(self, data: bytes) -> int:
        return int.from_bytes(data, "little", signed=True)

    def check(self, reply: Packet) -> None:
        servo = f"servo {reply.id} on {self.link.port}"
        if reply.code & ALERT:
            bits = self.decode(self.read_one(reply.id, HARDWARE_ERROR).data)
            causes = " and ".join(cause for bit, cause in FAULTS.items() if bits & bit) or "a hardware error"
            raise ServoFault(f"{servo} reports {causes}. Free it, let it cool, and switch its power off and on.")
        if reply.code in REFUSALS:
            raise ServoFault(
                f"{servo} refused a command: {REFUSALS[reply.code]}. It must have current-based position control "
                "(an XL430 has not), and a current limit no lower than the profile's."
            )
        if reply.code:
            raise LinkError(f"{servo} answered with error {reply.code}.")

    def configure(self) -> None:
        ids = self.setup.servos
        for id, mode in zip(ids, self.read_all(MODE, ids), strict=True):
            if mode != CURRENT_LIMITED_POSITION:  # it is in EEPROM, and writing it resets what follows
                self.write(id, MODE, CURRENT_LIMITED_POSITION)
        self.write_checked(WATCHDOG, dict.fromkeys(ids, 0))
        for register, gain in zip(GAINS, self.setup.gains, strict=False):
            self.write_checked(register, dict.fromkeys(ids, gain))
        self.write_checked(GOAL_CURRENT, dict(zip(ids, self.setup.currents, strict=True)))
        speeds = (min(math.ceil(speed / VELOCITY_UNIT), 32767) for speed in self.setup.speeds)
        self.write_checked(PROFILE_VELOCITY, dict(zip(ids, speeds, strict=True)))

    def arm(self, goals: Goals) -> None:
        self.write_all(WATCHDOG, dict.fromkeys(goals, 0))  # once tripped, it makes the servo refuse goals
        super().arm(goals)
        self.write_checked(WATCHDOG, dict.fromkeys(goals, WATCHDOG_UNITS))
