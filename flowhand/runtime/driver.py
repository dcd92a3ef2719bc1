"""Who makes a run tick, and until when: a script's `step` and `wait`, a thread after `resume`, and pauses."""

import math
import signal
import threading

from flowhand.runtime.engine import Engine

_on_main_thread: Engine | None = None


class Driver:
    """`outside` marks a command from a terminal or the live view. A script's own next step must not undo its pause."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._paused_from_outside = False

    def step(self, n: int, outside: bool) -> None:
        engine, lock = self._engine, self._engine.turns.lock
        self._paused_from_outside |= outside
        while not engine.ended.is_set():
            if lock.acquire(blocking=False) or (not engine.driving and lock.acquire(timeout=0.005)):
                try:
                    if outside or (engine.limit < math.inf and not self._paused_from_outside):
                        engine.limit = engine.tick + n
                    self._drive(engine.tick + n)
                finally:
                    lock.release()
                return
            if engine.driving and (outside or not self._paused_from_outside):
                goal = engine.between_ticks(lambda: self.pause_after(n, outside), after_end=True)
                while engine.tick < goal <= engine.limit and not engine.ended.wait(0.001):
                    self._drive_if_free(goal)
                return
            engine.ended.wait(0.005)

    def wait(self) -> None:
        if not self._paused_from_outside:
            self._engine.limit = math.inf
        self.await_end()

    def await_end(self) -> None:
        while not self._engine.ended.is_set() and not self._drive_if_free(math.inf):
            self._engine.ended.wait(0.02)

    def pause_after(self, n: int, outside: bool) -> int:
        """Between ticks: let `n` more run."""
        self._paused_from_outside |= outside
        self._engine.limit = self._engine.tick + n
        return self._engine.tick + n

    def resume(self, outside: bool) -> int:
        engine = self._engine

        def unpause() -> int:
            # From outside, lifting a pause hands the run back to a script that steps; it does not set it running.
            if engine.driving < math.inf and not (outside and (engine.limit < math.inf or engine.driving)):
                thread.start()
            engine.limit, self._paused_from_outside = math.inf, False
            return engine.tick

        def keep_driving() -> None:
            while not self._drive_if_free(math.inf) and engine.driving < math.inf and not engine.ended.wait(0.002):
                pass

        thread = threading.Thread(target=keep_driving, name="flowhand ticks", daemon=True)
        tick = engine.between_ticks(unpause)
        while thread.is_alive() and not engine.driving:  # or the caller's next commands could keep it from its turn
            thread.join(0.001)
        return tick

    def close(self) -> None:
        if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGINT) is _after_the_tick:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def _drive_if_free(self, goal: float) -> bool:
        if not self._engine.turns.lock.acquire(blocking=False):
            return False
        try:
            self._drive(goal)
        finally:
            self._engine.turns.lock.release()
        return True

    def _drive(self, goal: float) -> None:
        """In a script or a notebook, the first Ctrl-C waits for the end of the tick, so that the run can go on."""
        global _on_main_thread
        engine = self._engine
        if threading.current_thread() is not threading.main_thread():
            engine.drive(goal)
            return
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, _after_the_tick)
        outer, _on_main_thread = _on_main_thread, engine
        try:
            engine.drive(goal)
        finally:
            _on_main_thread = outer
            wanted, engine.break_wanted = engine.break_wanted, False
        if wanted:
            raise KeyboardInterrupt


def _after_the_tick(number: int, frame: object) -> None:
    if _on_main_thread is None or _on_main_thread.break_wanted:
        raise KeyboardInterrupt
    _on_main_thread.break_off()
