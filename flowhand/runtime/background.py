"""`async="true"`: a module that works in a thread of its own while ticks go on.

A job takes copies of the latest signals and the events queued so far, and ticks the module once for each tick's worth
of events until it sends one itself. Its outputs then appear together on one tick. So the ticks on which jobs begin
and end decide everything, and a replay that repeats those gives the same bits.
"""

import dataclasses
import threading
from collections import deque
from time import monotonic
from typing import Any

from flowhand.arrays import freeze
from flowhand.errors import RunError
from flowhand.module import Module
from flowhand.runtime.lines import Step

MAX_QUEUED_TICKS = 10_000
_AT_ONCE = ("progress", "summary")


class Background:
    def __init__(
        self,
        module: Module,
        values: dict[str, Any],
        signals: list[str],
        events: list[str],
        sent: list[str],
        after_tick: list[Step],
        publish: list[Step],
    ) -> None:
        self._module, self._values = module, values
        self._signals, self._events, self._sent = signals, events, sent
        self._after_tick, self._publish = after_tick, publish
        self._run = module._context
        module._context = dataclasses.replace(self._run, notify=self._notify)
        self._queue: deque[dict[str, Any]] = deque()
        self._notices: list[Any] = []
        self._error: BaseException | None = None
        self._begin, self._done = threading.Semaphore(0), threading.Event()
        self._done.set()
        self._thread: threading.Thread | None = None
        self._batch = 0
        self._unpublished = False
        self.heard = monotonic()
        self.timeout = 600.0
        self.answer: str | None = None
        self.held = False  # begin no job: a save, a set or a swap is waiting
        self.cues: list[str] | None = None  # in a replay: what the recording did on the coming tick

    @property
    def working(self) -> bool:
        return not self._done.is_set()

    @property
    def pending(self) -> bool:
        """Whether events wait or are being worked on. Work on signals alone never ends, and does not count."""
        return bool(self._queue) or (self._unpublished and self._batch > 0)

    def tick(self) -> None:
        arrived = {key: self._values[key] for key in self._events if self._values[key] is not None}
        if self.answer is not None:
            arrived["answer"], self.answer = self.answer, None
        if arrived:
            if len(self._queue) >= MAX_QUEUED_TICKS:
                raise RunError(f"cannot keep up: events of {MAX_QUEUED_TICKS} ticks are waiting. Run it without async")
            self._queue.append(arrived)
        if self.working and monotonic() - self.heard > self.timeout:
            raise RunError(f"hung for {self.timeout:g} s in the background. If it is only slow, raise --timeout")
        cues = self.cues
        if self._unpublished and (not self.working if cues is None else "end" in cues):
            self._end_job()
        wanted = self._queue or self._signals or not self._events
        if not self._unpublished and (wanted and not self.held if cues is None else "begin" in cues):
            self._begin_job()
        if cues:
            cues.clear()

    def settle(self) -> None:
        while not self._done.wait(0.05):  # in slices, so that a signal can end the wait
            pass

    def drain(self) -> None:
        """Work through the queue, so that a report has seen every event."""
        while self._queue or self._unpublished:
            if not self._unpublished:
                self._begin_job()
            self._end_job()

    def close(self) -> None:
        if self._thread is not None:
            self._thread = None
            self._begin.release()

    def capture(self) -> dict[str, Any]:
        if self._error is not None:  # its event is gone from the queue, so the previous save must stand
            raise self._error
        sent = {key: self._module.__dict__[key] for key in self._sent}
        job = [self._unpublished, self._batch, list(self._notices)]
        return {"queue": list(self._queue), "sent": sent, "job": job}

    def restore(self, saved: dict[str, Any]) -> None:
        self._queue = deque(
            {key: value if key == "answer" else freeze(value) for key, value in arrived.items()}
            for arrived in saved["queue"]
        )
        self._unpublished, self._batch, self._notices = saved["job"]
        for key, event in saved["sent"].items():
            if key in self._sent and event is not None:
                self._module.__dict__[key] = freeze(event)

    def _notify(self, kind: str, *details: Any) -> None:
        self.heard = monotonic()
        if kind in _AT_ONCE or threading.current_thread() is not self._thread:
            self._run.notify(kind, *details)
        else:
            self._notices.append([kind, *details])

    def _begin_job(self) -> None:
        for key in self._signals:
            self._module.__dict__[key] = freeze(self._values[key])
        self._module._context.tick = self._run.tick
        self._batch, self._unpublished, self.heard = len(self._queue), True, monotonic()
        self._done.clear()
        if self._thread is None:
            self._thread = threading.Thread(target=self._work, name=self._module.path, daemon=True)
            self._thread.start()
        self._begin.release()
        self._run.notify("job", self._module.path, "begin")

    def _end_job(self) -> None:
        self.settle()
        self._unpublished = False
        if self._error is not None:
            raise self._error
        own = self._module.__dict__
        for key in self._sent:
            self._values[key], own[key] = own[key], None
        for publish in self._publish:
            publish(self._run.tick)
        notices, self._notices = self._notices, []
        for notice in [*notices, ["job", self._module.path, "end"]]:
            self._run.notify(*notice)

    def _work(self) -> None:
        while self._begin.acquire() and self._thread is not None:
            try:
                self._job()
            except BaseException as error:
                self._error = error
            self._done.set()

    def _job(self) -> None:
        own = self._module.__dict__
        for _ in range(max(self._batch, 1)):
            arrived = self._queue.popleft() if self._batch else {}
            own.update({key: arrived.get(key) for key in (*self._events, "answer")})
            self._module.tick()
            for step in self._after_tick:
                step(self._module.tick_number)
            own["answer"] = None
            if any(own[key] is not None for key in self._sent):
                return
