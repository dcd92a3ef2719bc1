"""One thread at a time drives a run. Others hand it their work, which it does between two ticks."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

T = TypeVar("T")


class Turns:
    def __init__(self) -> None:
        self.lock = threading.RLock()  # held by the thread that drives
        self.wake = threading.Event()
        self.queue: deque[tuple[Callable[[], Any], Future[Any]]] = deque()

    def between_ticks(self, work: Callable[[], T]) -> T:
        future: Future[T] = Future()
        self.queue.append((work, future))
        self.wake.set()
        while not future.done():
            if self.lock.acquire(blocking=False):
                try:
                    self.serve()
                finally:
                    self.lock.release()
            else:
                wait([future], 0.02)
        return future.result()

    def serve(self) -> None:
        self.wake.clear()
        for _ in range(len(self.queue)):
            if not self.queue:
                return
            work, future = self.queue.popleft()
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)
                if not isinstance(error, Exception):
                    raise
