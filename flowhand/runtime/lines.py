"""An output as one process sees it: its present value, and as much of its past as the longest delay needs."""

import math
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import numpy as np

from flowhand.arrays import ALIGNMENT, Array, Event, aligned_zeros, freeze, raw_bytes, read_only
from flowhand.graph.plan import Feed, Inlet
from flowhand.ports import Port

Step = Callable[[int], None]
SHORT_DEPTH = 16  # up to here, each past value is aligned and is handed to modules without a copy


def _sizes(port: Port, depth: int) -> tuple[int, int, int]:
    """Return the bytes of one value, the same rounded up to the alignment, and the step between past values."""
    size = math.prod(port.shape or ()) * np.dtype(port.dtype).itemsize
    padded = size + -size % ALIGNMENT
    return size, padded, padded if depth <= SHORT_DEPTH else size


def line_bytes(port: Port, depth: int) -> int:
    _, padded, stride = _sizes(port, depth)
    total = padded + (stride * (depth + 1) if depth else 0)
    return total + -total % ALIGNMENT


class SignalLine:
    """The value of tick t is kept in slot t % (depth + 1).

    The slot being written on a tick is never one that a delayed reader needs, so processes can share a line's memory.
    """

    def __init__(self, port: Port, depth: int, memory: memoryview | None = None) -> None:
        size, padded, stride = _sizes(port, depth)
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


def connect(inlet: Inlet, lines: dict[str, Any], values: dict[str, Any], key: str) -> list[Step]:
    """Return the steps that, on each tick, put an input's value in `values[key]`. Often none is needed."""
    first, port = inlet.feeds[0], inlet.port
    line, delay = lines[first.source], first.delays[0]
    if port.event:
        sent = line.sent

        def deliver(tick: int) -> None:
            event = sent.get(tick - delay)
            values[key] = event.copy() if type(event) is dict else event

        return [deliver]

    shape = port.shape or ()
    whole = len(inlet.feeds) == len(first.delays) == 1 and first.take is None and isinstance(first.put, slice)
    whole = whole and line.now.size == math.prod(shape) and line.now.dtype == port.dtype
    whole = whole and first.put.indices(line.now.size) == (0, line.now.size, 1)
    if whole and delay == 0:
        values[key] = read_only(line.now).reshape(shape)
        return []
    if whole and line.depth <= SHORT_DEPTH:
        count = line.depth + 1
        views = [read_only(line.past[(phase - delay) % count]).reshape(shape) for phase in range(count)]

        def rebind(tick: int) -> None:
            values[key] = views[tick % count]

        rebind(0)
        return [rebind]

    buffer = aligned_zeros(shape, port.dtype)
    values[key] = read_only(buffer)
    return [_gather(feed, lines[feed.source], buffer.reshape(-1)) for feed in inlet.feeds]


def _gather(feed: Feed, line: SignalLine, buffer: Array) -> Step:
    take = slice(None) if feed.take is None else feed.take
    put, past, count, now = feed.put, line.past, line.depth + 1, line.now.reshape(-1)
    delay, delays = feed.delays[0], np.array(feed.delays)

    def present(tick: int) -> None:
        buffer[put] = now[take]

    def delayed(tick: int) -> None:
        buffer[put] = past[(tick - delay) % count][take]

    def window(tick: int) -> None:
        buffer[put] = past[(tick % count - delays)[:, None], take].reshape(-1)

    if len(delays) == 1:
        return delayed if delay else present
    if not (isinstance(put, slice) and put.step in (None, 1) and (np.diff(delays) == 1).all()):
        return window
    rows = buffer[put].reshape(len(delays), -1)[::-1]  # oldest first, as the line keeps them

    def unbroken_window(tick: int) -> None:
        start = (tick - feed.delays[-1]) % count
        head = past[start : start + len(rows), take]
        rows[: len(head)] = head
        rows[len(head) :] = past[: len(rows) - len(head), take]

    return unbroken_window
