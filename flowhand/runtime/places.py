"""Where modules run, as the launcher sees it: its own process, a worker, or a process on a host."""

import importlib.metadata
import logging
import os
import signal
from collections.abc import Callable
from time import monotonic
from typing import TYPE_CHECKING, Any

from flowhand.errors import FlowhandError, InputError, RunError
from flowhand.net import shared
from flowhand.net.codec import packer, unpack
from flowhand.net.link import Link, link_to_child
from flowhand.runtime.processes import reap, spawn
from flowhand.runtime.station import Station
from flowhand.runtime.watchdog import SLOW_FACTOR
from flowhand.runtime.worker import LOST_STATUS, STUCK_STATUS

if TYPE_CHECKING:
    from flowhand.net.remote import HostLink

PROTOCOL = 1
REDIAL_SECONDS = 600.0
_SLICE = 0.05
_SLOW_COMMANDS = (
    "hello",
    "open",
    "describe",
    "build",
    "bind",
    "prepare",
    "report",
    "snapshot",
    "commit",
    "set_parameter",
)


def version() -> str:
    return f"{importlib.metadata.version('flowhand')} (protocol {PROTOCOL})"


class Lost(RunError):
    """A process or a link is gone, and the run cannot go on."""


class Place:
    def __init__(self, name: str) -> None:
        self.name = name
        self.paths: list[str] = []
        self.pid: int | None = None
        self.host: str | None = None

    def send(self, command: str, *arguments: Any) -> None:
        raise NotImplementedError

    def collect(self) -> Any:
        raise NotImplementedError

    def call(self, command: str, *arguments: Any) -> Any:
        self.send(command, *arguments)
        return self.collect()


class Launcher(Place):
    """A command runs when it is collected, so that those sent to other places run beside it."""

    def __init__(self, name: str, station: Station) -> None:
        super().__init__(name)
        self._station = station
        self._command: tuple[Any, ...] = ()

    def send(self, command: str, *arguments: Any) -> None:
        self._command = (command, *arguments)

    def collect(self) -> Any:
        return self._station.call(*self._command)


class Linked(Place):
    """A station in another process. It has at most one request to work on."""

    def __init__(
        self, name: str, link: Link, timeout: float, notice: Callable[..., None], check: Callable[[], None]
    ) -> None:
        super().__init__(name)
        self.link, self.timeout = link, timeout
        self.busy = self.lost = self.closing = False
        self.patience: float | None = None  # while closing, a shorter deadline
        self._notice, self._check = notice, check
        self._pack = packer().pack
        self._number = 0
        self._command = ""

    def send(self, command: str, *arguments: Any) -> None:
        self._number += 1
        self.link.send(self._pack([self._number, command, list(arguments)]))
        self.busy, self._command = True, command

    def send_tick(self, segment: int, tick: int, items: list[Any]) -> None:
        self._number += 1
        self.link.send(self._pack([self._number, segment, tick, items]))
        self.busy, self._command = True, "tick"

    def collect(self) -> Any:
        waited = 0.0
        while True:
            if (frame := self.link.receive(_SLICE)) is None:
                waited = self._waiting(waited + _SLICE)
                continue
            number, error, result, notices = unpack(frame)
            if notices is not None:
                waited = 0.0
                for notice in notices:
                    self._notice(*notice)
            if number == self._number:
                self.busy = False
                if error:
                    raise self._error(*error)
                return result
            self._check()

    def _error(self, status: int, text: str) -> FlowhandError:
        if status == LOST_STATUS:
            self.lost = True
            return Lost(f"{self.name}: {text}")
        return (InputError if status == InputError.exit_status else RunError)(text)

    def _waiting(self, waited: float) -> float:
        """Raise if there is no more point in waiting. The station's own watchdog has the first word."""
        if trouble := self.trouble():
            self.lost = True
            raise trouble
        self._check()
        limit = self.timeout * (SLOW_FACTOR if self._command in _SLOW_COMMANDS else 1)
        if waited > (self.patience or limit + 3):
            self.lost = True
            raise Lost(f"{self.suspects()} hung for {waited:.0f} s in {self._command}, in process {self.name}")
        return waited

    def trouble(self) -> FlowhandError | None:
        return None

    def suspects(self) -> str:
        return " or ".join(self.paths[:6]) + (" or another" if len(self.paths) > 6 else "") or "the process"

    def dismiss(self) -> None:
        """Tell the process to stop its modules and leave."""

    def close(self, deadline: float) -> None:
        self.link.close()


class Child:
    """A worker process, and the word of shared memory in which it keeps the number of the module that is running."""

    def __init__(self, memory: int | None, confinement: list[str | None] | None = None) -> None:
        self.link, listener = link_to_child()
        pulse = shared.create(4)
        try:
            setup = {"listener": listener.fileno(), "pulse": pulse, "memory": memory, "confinement": confinement}
            self.process = spawn("flowhand.runtime.worker", setup, (listener.fileno(), pulse, memory))
            self.pulse = shared.attach(pulse).cast("i")
        finally:
            listener.close()
            os.close(pulse)

    def fate(self) -> str | None:
        """Return how the process ended, or None while it lives."""
        if (status := self.process.poll()) is None:
            return None
        if status < 0:
            return f"was killed by {signal.Signals(-status).name}"
        return "hung and had to be ended" if status == STUCK_STATUS else f"ended with status {status}"


class Worker(Linked):
    def __init__(self, name: str, memory: int, *arguments: Any) -> None:
        self.child = Child(memory)
        super().__init__(name, self.child.link, *arguments)

    def trouble(self) -> FlowhandError | None:
        if (fate := self.child.fate()) is None:
            return None
        if self.child.pulse[0]:
            return Lost(f"process {self.name} {fate}, inside {self.suspects()}")
        return Lost(f"process {self.name} {fate}; it ran {', '.join(self.paths)}")

    def suspects(self) -> str:
        return self.paths[self.child.pulse[0] - 1] if self.child.pulse[0] else super().suspects()

    def dismiss(self) -> None:
        self.child.process.terminate()

    def close(self, deadline: float) -> None:
        reap(self.child.process, deadline)
        self.child.pulse = memoryview(bytes(4)).cast("i")  # lets go of the shared memory
        super().close(deadline)


class Remote(Linked):
    def __init__(self, name: str, host: str, link: "HostLink", *arguments: Any) -> None:
        super().__init__(name, link, *arguments)
        self.host, self.host_link = host, link
        self._down_since = 0.0
        link.on_change = self._link_changed

    def _link_changed(self, up: bool) -> None:
        self._down_since = monotonic()
        if not self.closing:
            text = "is back" if up else f"is down; redialling for up to {REDIAL_SECONDS / 60:.0f} minutes"
            self._notice("log", "", logging.WARNING, f"the link to {self.host} at {self.host_link.address} {text}")

    def _waiting(self, waited: float) -> float:
        return super()._waiting(waited if self.host_link.up or self.patience else 0.0)

    def seconds_down(self) -> float:
        return 0.0 if self.host_link.up else monotonic() - self._down_since

    def trouble(self) -> FlowhandError | None:
        if self.seconds_down() > (1.0 if self.closing else REDIAL_SECONDS):
            return Lost(f"the link to {self.host} at {self.host_link.address} did not come back")
        return None
