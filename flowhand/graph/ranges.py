"""Ikaros's ranges, which slices and delay windows share. A negative step gives the same numbers in reverse."""

import re
from dataclasses import dataclass
from typing import Any

from flowhand.errors import InputError

MAX_DELAY = 1_000_000
MAX_WINDOW = 100_000
_NUMBER = r"\s*+([0-9]{1,12})?\s*+"
_SPAN = re.compile(rf"{_NUMBER}(?:(:){_NUMBER}(?::\s*+(-?[0-9]{{1,12}})?\s*+)?)?")


@dataclass(frozen=True)
class Span:
    """One pair of brackets: `[2]` (single, which drops its axis), `[0:6:2]`, or `[]` for a whole axis."""

    start: int = 0
    stop: int | None = None
    step: int = 1
    single: bool = False

    def within(self, size: int) -> range:
        numbers = range(self.start, size if self.stop is None else self.stop, abs(self.step))
        return numbers[::-1] if self.step < 0 else numbers


def parse_span(text: str) -> Span:
    if not (match := _SPAN.fullmatch(text)):
        raise InputError(f"cannot read [{text:.40}]; write [2], [0:3], [0:6:2] or [], with one pair for each axis")
    start, colon, stop, step = match.groups()
    if start and not colon:
        return Span(int(start), int(start) + 1, single=True)
    span = Span(int(start or 0), int(stop) if stop else None, int(step or 1))
    if span.step == 0 or (span.stop is not None and span.stop <= span.start):
        raise InputError(f"[{text}] is empty; the lower end comes first even in reverse, as in [0:3:-1]")
    return span


def parse_delays(value: Any) -> range:
    text = str(value).strip().removeprefix("[").removesuffix("]").removesuffix(".0")
    if not _SPAN.fullmatch(text) or (span := parse_span(text)).stop is None:
        raise InputError(f"must be a whole number of ticks from 0 up, or a window such as 0:3, got {value!r:.60}")
    delays = span.within(0)
    if max(delays[0], delays[-1]) > MAX_DELAY:
        raise InputError(f"is longer than the limit of {MAX_DELAY:,} ticks")
    if len(delays) > MAX_WINDOW:
        raise InputError(f"has more than the limit of {MAX_WINDOW:,} delays in a window")
    return delays
