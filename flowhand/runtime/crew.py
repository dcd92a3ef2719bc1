"""All the places of one run: making them, speaking to them together, and ending them whatever has happened."""

import contextlib
import itertools
import os
import secrets
from collections.abc import Callable, Iterable, Mapping
from time import monotonic
from typing import Any

from flowhand.errors import FlowhandError, InputError
from flowhand.net import shared
from flowhand.runtime.places import Launcher, Linked, Place, Remote, Worker, version
from flowhand.runtime.station import Station
from flowhand.runtime.watchdog import Interrupted
from flowhand.runtime.worker import LEAVE_SECONDS

LAUNCHER = "launcher"
MAX_PROCESSES = 128
TOKEN_LENGTH = 32  # the start of a link's identity, which tells a host whose run it belongs to


class Crew:
    def __init__(self, hosts: Mapping[str, str], timeout: float, notice: Callable[..., None]) -> None:
        self.hosts, self.timeout = dict(hosts), timeout
        self.memory = shared.create()
        self.station = Station(memory=self.memory)
        self.station.on_notice = self._pass_notices
        self.places: dict[str, Place] = {LAUNCHER: Launcher(LAUNCHER, self.station)}
        self.place_of: dict[str, Place] = {}
        self.aborted: FlowhandError | None = None
        self.closing = False
        self._notice = notice
        self._token = secrets.token_hex(TOKEN_LENGTH // 2)
        self._gateways: dict[str, Remote] = {}

    @property
    def linked(self) -> list[Linked]:
        return [place for place in list(self.places.values()) if isinstance(place, Linked)]

    def gateway(self, host: str) -> Remote:
        """Return the process that answers on a host, dialling it on first use."""
        if host not in self._gateways:
            self._gateways[host] = self._dial(host, host, None)
        return self._gateways[host]

    def add(self, name: str, host: str | None, *, alone: bool) -> Place:
        """Return the place called `name`, started if it is new. On a host, one place lives in the gateway itself."""
        if name in self.places and (self.places[name].paths or name == LAUNCHER):
            return self.places[name]
        if len(self.places) > MAX_PROCESSES:
            raise InputError(f"the graph needs more than {MAX_PROCESSES} processes; group modules with process=")
        if host is None or host not in self.hosts:
            self.places[name] = Worker(name, self.memory, self.timeout, self._notice, self.check)
        elif (gateway := self.gateway(host)).paths or alone:
            self._dial(name, host, gateway.host_link.host_key)
        else:
            self.places[name] = self.places.pop(gateway.name)
            gateway.name = name
        return self.places[name]

    def _dial(self, name: str, host: str, key: bytes | None) -> Remote:
        from flowhand.net.remote import dial

        link = dial(self.hosts[host], f"{self._token}{len(self.places)}".encode(), self.check, key)
        name = name if key else f"{host} at {self.hosts[host]}"
        place = self.places[name] = Remote(name, host, link, self.timeout, self._notice, self.check)
        place.call("hello", version())
        return place

    def each(self, command: str, arguments: Callable[[Place], Iterable[Any]] = lambda place: ()) -> dict[str, Any]:
        """Have all places do a command side by side. Return the results by place, or raise the first error."""
        for place in self.places.values():
            place.send(command, *arguments(place))
        return {name: place.collect() for name, place in self.places.items()}

    def merged(self, command: str, arguments: Callable[[Place], Iterable[Any]] = lambda place: ()) -> dict[str, Any]:
        return {key: value for result in self.each(command, arguments).values() for key, value in result.items()}

    def attempt_each(self, command: str) -> list[FlowhandError]:
        """Like `each`, but every place has its turn whatever fails. Return the errors."""
        errors = []
        for place in self.places.values():
            place.send(command)
        for place in self.places.values():
            try:
                place.collect()
            except FlowhandError as error:
                errors.append(error)
        return errors

    def stop_polling(self) -> None:
        for place in self.linked:
            place.link.polls = False
            place.call("stop_polling")

    def cut_off(self) -> bool:
        return any(isinstance(place, Remote) and place.seconds_down() > 1.0 for place in self.linked)

    def in_turn(self, paths: Iterable[str]) -> list[tuple[Place, list[str]]]:
        return [(place, list(run)) for place, run in itertools.groupby(paths, self.place_of.__getitem__)]

    def check(self) -> None:
        if self.aborted and not self.closing:
            raise self.aborted

    def abort(self, reason: FlowhandError) -> None:
        """From any thread: end whatever the launcher is doing or waiting for."""
        self.aborted = self.aborted or reason
        if not self.closing:
            self.station.watchdog.interrupt(Interrupted("was interrupted"))

    def watch(self) -> None:
        for place in self.linked:
            if isinstance(place, Worker) and not self.closing and (trouble := place.trouble()):
                self.abort(trouble)

    def close(self, started: list[str]) -> list[FlowhandError]:
        """Stop the modules, last started first, and end every process. Return what went wrong on the way."""
        self.closing = True
        errors = []
        for place in self.linked:
            place.patience, place.closing = 0.3, True
            if (
                place.busy
                and not place.lost
                and not (self.aborted and isinstance(place, Worker) and place.child.pulse[0])
            ):
                with contextlib.suppress(FlowhandError):
                    place.collect()
            place.patience = 1.0 if self.aborted else None
            if place.busy:
                place.dismiss()
        try:
            for station, paths in self.in_turn(reversed(started)):
                try:
                    if not (isinstance(station, Linked) and (station.busy or station.lost)):
                        station.call("stop", paths)
                except FlowhandError as error:
                    errors.append(error)
        finally:
            self._dismiss_all()
        return errors

    def _dismiss_all(self) -> None:
        for place in reversed(self.linked):  # a host's gateway leaves last
            place.patience = 0.3
            if not place.lost:
                place.send("leave")
            if isinstance(place, Remote) and not place.lost:
                with contextlib.suppress(FlowhandError):
                    place.collect()
            elif place.lost:
                place.dismiss()
        deadline = monotonic() + LEAVE_SECONDS + 0.1
        for place in self.linked:
            place.close(deadline)
        self.station.close()
        os.close(self.memory)

    def abandon(self) -> None:
        """From another thread, when the launcher's own thread is stuck: stop all that can be stopped without it."""
        for place in self.linked:
            place.dismiss()
        self.station.abandon()

    def _pass_notices(self) -> None:
        with contextlib.suppress(IndexError):
            while True:
                self._notice(*self.station.notices.popleft())
