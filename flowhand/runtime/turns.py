"""One thread at a time drives a run. Others hand it their work, which it does between two ticks."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from time import monotonic
from typing import Any, TypeVar

T = TypeVar("T")


class Busy(Exception):
    """The tick did not end in time."""


class Turns:
    def __init__(self) -> None:
        self.lock = threading.RLock()  # held by the thread that drives
        self.server: int | None = None  # the thread that is doing others' work
        self.wake = threading.Event()
        self.queue: deque[tuple[Callable[[], Any], Future[Any]]] = deque()

    def between_ticks(self, work: Callable[[], T], patience: float | None = None) -> T:
        if self.server == threading.get_ident():
            return work()
        future: Future[T] = Future()
        self.queue.append((work, future))
        self.wake.set()
        began = monotonic()
        while not future.done():
            if self.lock.acquire(blocking=False):
                try:
                    self.serve()
                finally:
                    self.lock.release()
            elif not wait([future], 0.02).done and patience and monotonic() - began > patience and future.cancel():
                raise Busy
        return future.result()

    def serve(self) -> None:
        self.wake.clear()
        before, self.server = self.server, threading.get_ident()
        try:
            self._work_through_queue()
        finally:
            self.server = before

    def _work_through_queue(self) -> None:
        for _ in range(len(self.queue)):
            if not self.queue:
                return
            work, future = self.queue.popleft()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except BaseException as error:
                    future.set_exception(error)
                    if not isinstance(error, Exception):
                        raise
