"""All that the view knows of its run. One loop asks for what the open pages show, however many they are."""

import asyncio
import contextlib
import math
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from time import monotonic
from typing import Any, TypeVar

from flowhand.errors import FlowhandError
from flowhand.net.codec import unpack
from flowhand.net.control import Connection, Gone
from flowhand.view.figures import Pictures, PortWatch
from flowhand.view.fitting import Fitter
from flowhand.view.live_graph import LiveGraph

T = TypeVar("T")
Key = tuple[str, str]
"""("status", ""), ("port", a port's name) or ("pictures", a module's path)."""

STATUS = ("status", "")
FRAME_SECONDS = 0.05
STATUS_SECONDS = 0.5
SHARE = 0.04  # of the run's time that looking at it may take
FORGET_SECONDS = 2.0
OVERDUE_SECONDS = 0.5
LOG_LINES = 500


@dataclass
class _Item:
    wanted: float = 0.0
    due: float = 0.0
    refusals: int = 0
    refused_since: float = math.inf
    # One slow look says little about the next: it may have filled a cache.
    costs: deque[float] = field(default_factory=lambda: deque([0.0], maxlen=3))

    @property
    def cost(self) -> float:
        return min(self.costs)


class Watcher:
    def __init__(self, run: str) -> None:
        self.name = run
        self.graph: LiveGraph | None = None
        self.status: dict[str, Any] = {}
        self.tick = 0
        self.safe_at: int | None = None
        self.log: deque[list[Any]] = deque(maxlen=LOG_LINES)
        self.pictures: defaultdict[str, Pictures] = defaultdict(Pictures)
        self.ports: defaultdict[str, PortWatch] = defaultdict(PortWatch)
        self.trouble = ""
        self.ended = False
        self.on_end: set[Callable[[], None]] = set()
        self._connection = Connection(run)
        self._fitter = Fitter()
        self._items: defaultdict[Key, _Item] = defaultdict(_Item)
        self._revision: int | None = None
        self._commanded = 0.0
        self._loop: asyncio.AbstractEventLoop | None = None
        self._asked, self._fresh = asyncio.Event(), asyncio.Event()
        # Neither the button nor the looking may wait for a thread that a slow command holds.
        self._threads = {purpose: ThreadPoolExecutor(16) for purpose in ("safe", "look", "other")}

    # For pages

    async def next_frame(self, keys: Iterable[Key]) -> None:
        """Wait until the run has next been looked at, and have these things kept fresh for a moment."""
        for key in (STATUS, *keys):
            self._items[key].wanted = monotonic()
        self._asked.set()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._fresh.wait(), FORGET_SECONDS / 2)

    def too_slow(self, path: str) -> float | None:
        """Return the seconds that a module's pictures take, if a paced run has lately had no time for them."""
        item = self._items["pictures", path]
        return item.cost if item.refusals > 10 and monotonic() - item.refused_since > 4 * OVERDUE_SECONDS else None

    async def command(self, command: str, **arguments: Any) -> Any:
        try:
            return await self._in_thread("other", partial(self._connection.request, command, **arguments))
        finally:
            self._commanded = monotonic()

    async def make_safe(self) -> int:
        tick: int = await self._in_thread("safe", partial(self._connection.request, "safe"))
        self.safe_at, self._commanded = tick, monotonic()
        return tick

    async def fitting_classes(self, path: str) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the module as it is now, and the classes that could take its place."""
        account = await self._ask("graph")
        return account["modules"][path], await self._in_thread("other", partial(self._fitter.ask, account, path))

    # For the thread that hears from the launcher

    def note_end(self, last: dict[str, Any]) -> None:
        if self._loop:
            self._loop.call_soon_threadsafe(self._end, last)

    def close(self) -> None:
        """Give open pages a moment to learn that nothing more will come."""
        if self._loop and self.on_end:
            self._loop.call_soon_threadsafe(self._end, None)
            time.sleep(0.3)

    # Looking

    async def watch(self) -> None:
        self._loop = asyncio.get_running_loop()
        while not self.ended:
            await self._asked.wait()
            self._asked.clear()
            began, seconds = monotonic(), 0.0
            try:
                seconds = await self._look()
            except Gone:
                await asyncio.sleep(1.0)  # the launcher's last word is on its way, if it lives
                self._end(None)
            except FlowhandError as error:
                self.trouble = str(error)
                await asyncio.sleep(0.2)
            self._fresh.set()
            self._fresh.clear()
            await asyncio.sleep(began + max(FRAME_SECONDS, min(seconds / SHARE, 0.5)) - monotonic())

    async def _look(self) -> float:
        now = monotonic()
        if now - self._commanded < STATUS_SECONDS:  # show at once what the command did
            self._items[STATUS].due = 0.0
        wanted = {key: item for key, item in self._items.items() if now - item.wanted < FORGET_SECONDS}
        due = sorted((key for key, item in wanted.items() if item.due <= now), key=lambda key: wanted[key].due)
        items = [[*key, wanted[key].cost, now - wanted[key].refused_since > OVERDUE_SECONDS] for key in due]
        found = await self._ask("look", items=items, after=self.log[-1][0] if self.log else 0)
        if found["revision"] != self._revision:
            account = await self._ask("graph")
            self.graph, self._revision = await self._in_thread("look", partial(LiveGraph, account)), found["revision"]
        if self.ended:
            return 0.0
        self.trouble = ""
        self._take_news(found)
        for key in due:
            wanted[key].refusals += 1
            wanted[key].refused_since = min(wanted[key].refused_since, now)
        costly = sum(item.cost > SHARE * FRAME_SECONDS / 10 for item in wanted.values())
        for kind, name, seen, cost in found["seen"]:
            item = self._items[kind, name]
            item.costs.append(cost)
            item.refusals, item.refused_since = 0, math.inf
            item.due = now + max(STATUS_SECONDS if kind == "status" else 0.0, item.cost * max(costly, 1) / SHARE)
            self._take(kind, name, seen)
        return float(found["seconds"])

    def _take(self, kind: str, name: str, seen: Any) -> None:
        if kind == "status":
            self.status = seen
            if seen["state"] == "running" and self.safe_at is not None and seen["tick"] > self.safe_at:
                self.safe_at = None
        elif kind == "pictures":
            self.pictures[name].take(seen)
        elif seen is not None:
            self.ports[name].take(seen)

    def _take_news(self, news: dict[str, Any]) -> None:
        self.tick = news["tick"]
        last = self.log[-1][0] if self.log else 0
        self.log.extend(entry for entry in news["log"] if entry[0] > last)

    def _end(self, last: dict[str, Any] | None) -> None:
        if last is not None:
            self.status = last["status"]
            self._take_news(last)
        elif not self.ended:
            self.status = self.status and self.status | {"state": "disconnected"}
        self.ended = True
        for tell in list(self.on_end):
            tell()

    async def _ask(self, command: str, **arguments: Any) -> Any:
        return unpack(await self._in_thread("look", partial(self._connection.request, command, **arguments)))

    async def _in_thread(self, purpose: str, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads[purpose], work)
