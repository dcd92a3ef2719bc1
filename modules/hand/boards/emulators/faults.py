"""What a bad link does to a board's replies."""

from dataclasses import dataclass, field

import numpy as np

SPLIT_GAP = 0.002


@dataclass
class Faults:
    """The chance of each fault, for all that a board sends at one time."""

    drop: float = 0.0
    corrupt: float = 0.0
    """One bit is flipped."""
    split: float = 0.0
    """It comes in two pieces."""
    delay: float = 0.0
    delay_time: float = 0.06
    """Seconds by which a delayed reply is late. Those behind it wait their turn."""
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def apply(self, reply: bytes) -> list[tuple[float, bytes]]:
        """Return the pieces that arrive, each with how late it is."""
        drop, corrupt, split, delay = self.rng.random(4) < (self.drop, self.corrupt, self.split, self.delay)
        if drop:
            return []
        if corrupt:
            flip = 1 << int(self.rng.integers(8 * len(reply)))
            reply = (int.from_bytes(reply) ^ flip).to_bytes(len(reply))
        late = self.delay_time if delay else 0.0
        if split and len(reply) > 1:
            cut = self.rng.integers(1, len(reply))
            return [(late, reply[:cut]), (late + SPLIT_GAP, reply[cut:])]
        return [(late, reply)]
