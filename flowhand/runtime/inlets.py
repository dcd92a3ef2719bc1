"""Putting a value in each of a module's inputs, on each tick."""

import gc
import math
from collections.abc import Callable
from sys import getrefcount
from typing import Any

import numpy as np

from flowhand.arrays import Array, aligned_zeros, raw_bytes, read_only
from flowhand.errors import RunError
from flowhand.graph.plan import Feed, Inlet
from flowhand.runtime.lines import COPY_UP_TO_BYTES, EventLine, SignalLine, Step

Fill = Callable[[int, Array], None]


def connect(inlet: Inlet, lines: dict[str, Any], values: dict[str, Any], key: str) -> tuple[Step, list[Step]]:
    """Return the step that puts an input's value in `values[key]`, and any that must follow the module's tick.

    `self.previous = self.INPUT` is the first thing that anyone writes, and it must not give results that depend on how
    buffers are reused. So an array that the module has kept, or kept a view of, is never written again.
    """
    first, port = inlet.feeds[0], inlet.port
    line = lines[first.source]
    if port.event:
        return _deliver(line, first.delays[0], values, key), []
    shape, size = port.shape or (), math.prod(port.shape or ())
    whole = (
        len(inlet.feeds) == len(first.delays) == 1
        and first.take is None
        and (line.now.size, line.now.dtype) == (size, port.dtype)
        and isinstance(first.put, slice)
        and first.put.indices(size) == (0, size, 1)
    )
    if whole and line.now.nbytes > COPY_UP_TO_BYTES:
        return _lend(line, first.delays[0], shape, values, key)
    fills = [] if whole else [_gather(feed, lines[feed.source]) for feed in inlet.feeds]
    export, delay = line.export, first.delays[0]
    present = export(0, 0)
    flat = view = base = np.empty(0)
    raw, usual = present, 0

    def renew() -> None:
        nonlocal flat, view, base, raw, usual
        flat = aligned_zeros((size,), port.dtype)
        raw, view = raw_bytes(flat), read_only(flat).reshape(shape)
        values[key], base = view, view.base  # type: ignore[assignment]
        usual = getrefcount(view) + getrefcount(base)

    def fill(tick: int) -> None:
        values[key] = view
        if getrefcount(view) + getrefcount(base) != usual:
            renew()
        if whole:
            raw[:] = export(tick, delay) if delay else present
        else:
            for gather in fills:
                gather(tick, flat)

    renew()
    return fill, []


def _deliver(line: EventLine, delay: int, values: dict[str, Any], key: str) -> Step:
    sent = line.sent

    def deliver(tick: int) -> None:
        event = sent.get(tick - delay)
        values[key] = event.copy() if type(event) is dict else event

    return deliver


def _lend(line: SignalLine, delay: int, shape: Any, values: dict[str, Any], key: str) -> tuple[Step, list[Step]]:
    """A large array is not copied, so keeping it is an error."""
    count = line.depth + 1 if delay else 1
    views = [
        read_only(line.past[(phase - delay) % count] if delay else line.now).reshape(shape) for phase in range(count)
    ]

    def lend(tick: int) -> None:
        values[key] = views[tick % count]

    def holders(tick: int) -> int:
        lend(tick)
        return getrefcount(views[tick % count]) + getrefcount(views[tick % count].base)

    def check(tick: int) -> None:
        if holders(tick) > usual and gc.collect() >= 0 and holders(tick) > usual:
            raise RunError(f"keeps its large input {key} beyond tick(), where it changes; keep {key}.copy()")

    usual = holders(0)
    return lend, [check]


def _gather(feed: Feed, line: SignalLine) -> Fill:
    take = slice(None) if feed.take is None else feed.take
    put, past, count, now = feed.put, line.past, line.depth + 1, line.now.reshape(-1)
    delay, delays = feed.delays[0], np.array(feed.delays)

    def present(tick: int, buffer: Array) -> None:
        buffer[put] = now[take]

    def delayed(tick: int, buffer: Array) -> None:
        buffer[put] = past[(tick - delay) % count][take]

    def window(tick: int, buffer: Array) -> None:
        buffer[put] = past[(tick % count - delays)[:, None], take].reshape(-1)

    def unbroken_window(tick: int, buffer: Array) -> None:
        rows = buffer[put].reshape(len(delays), -1)[::-1]  # oldest first, as the line keeps them
        start = (tick - feed.delays[-1]) % count
        head = past[start : start + len(rows), take]
        rows[: len(head)] = head
        rows[len(head) :] = past[: len(rows) - len(head), take]

    if len(delays) == 1:
        return delayed if delay else present
    unbroken = isinstance(put, slice) and put.step in (None, 1) and (np.diff(delays) == 1).all()
    return unbroken_window if unbroken else window
