"""Who does what within one tick, and what they owe each other.

The launcher is the hub. A worker gets one message for each segment of its modules and answers with one, so a graph
whose crossing connections are all delayed costs a single round trip, with all processes working side by side.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from flowhand.graph.plan import Plan
from flowhand.runtime.crew import LAUNCHER
from flowhand.runtime.lines import line_bytes
from flowhand.runtime.recipe import inlet_data

SHARE_FROM_BYTES = 2048
Parcel = list[list[Any]]  # [output, lag]: lag 0 is this tick's value, 1 the last tick's


@dataclass
class Segment:
    place: str
    index: int  # among that place's segments
    paths: list[str]
    incoming: Parcel = field(default_factory=list)
    outgoing: Parcel = field(default_factory=list)


@dataclass
class Schedule:
    steps: list[tuple[str, Segment]]  # "send", "run" or "collect", in the launcher's order
    lines: dict[str, dict[str, Any]]  # by place: output -> [port, depth, offset in shared memory or None]
    shared_bytes: int

    def most_at_once(self, places: set[str]) -> int:
        """Return how many of these workers have a segment to tick at the busiest moment."""
        changes = (1 if action == "send" else -1 for action, segment in self.steps if segment.place in places)
        return max(itertools.accumulate(changes), default=0)

    def segments(self, place: str) -> list[Any]:
        mine = [segment for action, segment in self.steps if segment.place == place and action != "collect"]
        return [[segment.paths, segment.incoming, segment.outgoing] for segment in mine]


def owner(port: str) -> str:
    return port.rpartition(".")[0]


def wiring(plan: Plan, only: str | None = None) -> dict[str, list[Any]]:
    """Return the [inlets, outputs] of each module, or of one, as plain data."""
    result: dict[str, list[Any]] = {path: [{}, {}] for path in plan.order}
    for name, inlet in plan.inputs.items():
        if only in (None, owner(name)):
            result[owner(name)][0][name.rpartition(".")[2]] = inlet_data(inlet)
    for name, port in plan.outputs.items():
        result[owner(name)][1][name.rpartition(".")[2]] = vars(port)
    return result


def make_schedule(plan: Plan, place_of: Mapping[str, str], local_workers: set[str]) -> Schedule:
    depth = dict.fromkeys(plan.outputs, 0)
    readers: dict[str, set[str]] = {name: set() for name in plan.outputs}  # places other than the output's own
    needs_now: dict[str, dict[str, None]] = {path: {} for path in plan.order}
    for name, inlet in plan.inputs.items():
        for feed in inlet.feeds:
            depth[feed.source] = max(depth[feed.source], *feed.delays)
            readers[feed.source] |= {place_of[owner(name)]} - {place_of[owner(feed.source)]}
            if 0 in feed.delays:
                needs_now[owner(name)][feed.source] = None

    lines: dict[str, dict[str, Any]] = defaultdict(dict)
    shared, shared_bytes = set(), 0
    for name, port in plan.outputs.items():
        holders = {place_of[owner(name)]} | (readers[name] and readers[name] | {LAUNCHER})
        offset = None
        if not port.event and readers[name] and holders & local_workers and line_bytes(port, 0) >= SHARE_FROM_BYTES:
            offset, shared_bytes = shared_bytes, shared_bytes + line_bytes(port, depth[name])
            shared.add(name)
        for place in holders:
            lines[place][name] = [vars(port), depth[name], offset if place in {LAUNCHER, *local_workers} else None]

    steps = list(_order(plan.order, place_of, {path: set(map(owner, needs_now[path])) for path in plan.order}))
    crossing = [name for name in plan.outputs if readers[name]]
    delivered: dict[str, set[str]] = defaultdict(set)
    for segment in (segment for action, segment in steps if action == "send"):
        place = segment.place
        travelling = [name for name in crossing if not (name in shared and place in local_workers)]
        wanted = [name for name in travelling if place in readers[name]]
        if segment.index == 0:
            at_once = {name for path in plan.order if place_of[path] == place for name in needs_now[path]}
            segment.incoming = [[name, 1] for name in wanted if name not in at_once]
        needed = {name for path in segment.paths for name in needs_now[path]} - delivered[place]
        delivered[place] |= needed
        segment.incoming += [[name, 0] for name in wanted if name in needed]
        segment.outgoing = [[name, 0] for name in travelling if owner(name) in segment.paths]
    return Schedule(steps, lines, shared_bytes)


def _order(
    order: list[str], place_of: Mapping[str, str], after: Mapping[str, set[str]]
) -> Iterator[tuple[str, Segment]]:
    """Keep every idle process fed. Modules that another process is waiting for go first, in a segment of their own."""
    awaited: set[str] = set()
    for path in reversed(order):
        awaited |= {other for other in after[path] if path in awaited or place_of[other] != place_of[path]}
    remaining: dict[str, list[str]] = {LAUNCHER: []}
    for path in order:
        remaining.setdefault(place_of[path], []).append(path)
    counts: dict[str, int] = defaultdict(int)
    done: set[str] = set()
    flying: dict[str, Segment] = {}

    def next_segment(place: str) -> Segment | None:
        ready: dict[str, None] = {}
        for path in remaining[place]:
            if all(other in done or other in ready for other in after[path]):
                ready[path] = None
        if not ready:
            return None
        batch = {path: None for path in ready if path in awaited} or ready
        remaining[place] = [path for path in remaining[place] if path not in batch]
        counts[place] += 1
        return Segment(place, counts[place] - 1, list(batch))

    while len(done) < len(order):
        for place in remaining:
            if place != LAUNCHER and place not in flying and (segment := next_segment(place)):
                flying[place] = segment
                yield "send", segment
        if segment := next_segment(LAUNCHER):
            yield "run", segment
        else:
            segment = max(flying.values(), key=lambda other: other.paths[0] in awaited)
            del flying[segment.place]
            yield "collect", segment
        done.update(segment.paths)
