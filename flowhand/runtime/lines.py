"""An output as one process sees it: its present value, and as much of its past as the longest delay needs."""

import math
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import numpy as np

from flowhand.arrays import ALIGNMENT, Array, Event, aligned_zeros, freeze, raw_bytes
from flowhand.ports import Port

Step = Callable[[int], None]
COPY_UP_TO_BYTES = 2**18  # a larger value is aligned in its line, and is handed to modules without a copy


def _sizes(port: Port) -> tuple[int, int, int]:
    """Return the bytes of one value, the same rounded up to the alignment, and the step between past values."""
    size = math.prod(port.shape or ()) * np.dtype(port.dtype).itemsize
    padded = size + -size % ALIGNMENT
    return size, padded, padded if size > COPY_UP_TO_BYTES else size


def line_bytes(port: Port, depth: int) -> int:
    _, padded, stride = _sizes(port)
    total = padded + (stride * (depth + 1) if depth else 0)
    return total + -total % ALIGNMENT


class SignalLine:
    """The value of tick t is kept in slot t % (depth + 1).

    The slot being written on a tick is never one that a delayed reader needs, so processes can share a line's memory.
    """

    def __init__(self, port: Port, depth: int, memory: memoryview | None = None) -> None:
        size, padded, stride = _sizes(port)
        if memory is None:
            memory = raw_bytes(aligned_zeros((line_bytes(port, depth),), np.uint8))
        self.port, self.depth = port, depth
        self.now: Array = np.ndarray(port.shape or (), port.dtype, memory)
        slots = depth + 1 if depth else 0
        self.past: Array = np.ndarray(
            (slots, self.now.size), port.dtype, memory[padded:], 0, (stride, self.now.itemsize)
        )
        self._bytes, self._past_bytes, self._size, self._stride = memory[:size], memory[padded:], size, stride

    def push(self, tick: int) -> None:
        start = tick % (self.depth + 1) * self._stride
        self._past_bytes[start : start + self._size] = self._bytes

    def export(self, tick: int, lag: int) -> Any:
        if not lag:
            return self._bytes
        start = (tick - lag) % (self.depth + 1) * self._stride
        return self._past_bytes[start : start + self._size]

    def accept(self, tick: int, data: Any) -> None:
        self._bytes[:] = data
        if self.depth:
            self.push(tick)

    def snapshot(self, tick: int) -> list[Any]:
        """Return the value and the past, newest first, so that it can be restored into a line of another depth."""
        return [self.now, self.past[(tick - np.arange(len(self.past))) % (self.depth + 1)]]

    def restore(self, tick: int, saved: list[Any]) -> None:
        self.now[...] = saved[0]
        past = (saved[1] if len(saved[1]) else saved[0].reshape(1, -1))[: len(self.past)]
        self.past[(tick - np.arange(len(past))) % (self.depth + 1)] = past


class EventLine:
    def __init__(self, port: Port, depth: int) -> None:
        self.port, self.depth = port, depth
        self.sent: OrderedDict[int, Event] = OrderedDict()  # by tick; the newest always stays, for the live view

    def put(self, tick: int, event: Event) -> None:
        self.sent[tick] = event
        while next(iter(self.sent)) < tick - self.depth:
            self.sent.popitem(last=False)

    def in_flight(self, tick: int) -> bool:
        return bool(self.sent) and next(reversed(self.sent)) + self.depth > tick

    def export(self, tick: int, lag: int) -> Any:
        return self.sent.get(tick - lag)

    def accept(self, tick: int, data: Any) -> None:
        if data is not None:
            self.put(tick, freeze(data))

    def snapshot(self, tick: int) -> list[Any]:
        return [[when, event] for when, event in self.sent.items() if when >= tick - self.depth]

    def restore(self, tick: int, saved: list[Any]) -> None:
        for when, event in saved:
            self.accept(when, event)


Line = SignalLine | EventLine
