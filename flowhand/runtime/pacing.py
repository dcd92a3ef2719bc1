"""Ticks by the clock."""

import statistics
import threading
from collections import deque
from time import perf_counter
from typing import Any

_SPIN = 0.00025  # a sleep ends late by about this much, so the last of the wait is spent awake


class Pacer:
    """Ticks are due on a fixed grid, so lateness does not add up. After a stall the grid moves; it is not chased."""

    def __init__(self, period: float) -> None:
        self.period = period
        self.overruns = 0
        self.worst = 0.0
        self.lateness: deque[float] = deque(maxlen=10_000)
        self._due = perf_counter()

    def wait(self, wake: threading.Event) -> bool:
        """Return True when the next tick is due, or False if woken before."""
        left = self._due - perf_counter()
        if left > _SPIN and (wake.wait(min(left - _SPIN, 60.0)) or left > 60.0):
            return False
        while (now := perf_counter()) < self._due:
            pass  # a yield could give the core away for milliseconds
        late = now - self._due
        self.lateness.append(late)
        self.worst = max(self.worst, late)
        self.overruns += left < 0 or late >= self.period
        self._due = (now if late >= self.period else self._due) + self.period
        return True

    def slack(self) -> float:
        """Return the seconds until the next tick is due."""
        return self._due - perf_counter()

    def excuse(self) -> None:
        """The run has been standing still on purpose, so the next tick is not late."""
        self._due = max(self._due, perf_counter() + _SPIN)

    def status(self) -> dict[str, Any]:
        median = statistics.median(self.lateness.copy() or [0.0])
        return {"overruns": self.overruns, "median_lateness": median, "worst_lateness": self.worst}
