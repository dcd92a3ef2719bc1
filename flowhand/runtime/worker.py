"""A process that runs some of a graph's modules for its parent.

A request is [number, command, arguments], or for a tick [number, segment, tick, items]. Its reply is
[number, error, result, notices]. A frame numbered 0 carries notices alone, and shows that the work is going on.
"""

import contextlib
import json
import os
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import Any

from flowhand.errors import FlowhandError
from flowhand.net import link, shared
from flowhand.net.codec import packer, unpack
from flowhand.runtime.recipe import Confinement
from flowhand.runtime.station import Station
from flowhand.runtime.watchdog import Interrupted

STUCK_STATUS = 70  # a process's exit status
LOST_STATUS = 3  # in a reply: this place can serve the run no more
LEAVE_SECONDS = 1.5
_NEWS = ("log", "progress", "summary")


class Servant:
    """Answers the launcher's requests from a station, and leaves when told to or when the parent process is gone."""

    def __init__(self, station: Station, parent: int) -> None:
        self.station = station
        self.send_news: Callable[[bytes], object] = lambda frame: None
        self.stop_polling: Callable[[], None] = lambda: None
        self.leaving_since: float | None = None
        self._parent = parent
        self._pack = packer().pack
        self._busy, self._told = False, 0.0
        self._telling = threading.Lock()
        station.watchdog.each_period, station.watchdog.on_stuck = self._watch, self._give_up
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda number, frame: None)
        self._signals, wakeup = os.pipe()  # a handler cannot run while the main thread is in compiled code
        os.set_blocking(self._signals, False)
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)

    def reply(self, request: list[Any]) -> bytes:
        station, error, result = self.station, None, None
        self._busy = True
        try:
            if type(request[1]) is int:
                result = station.exchange(request[1], request[2], request[3])
            elif request[1] == "leave":
                self.leave()
            elif request[1] == "stop_polling":
                self.stop_polling()
            else:
                result = station.call(request[1], *request[2])
        except FlowhandError as failure:
            error = [failure.exit_status, str(failure)]
        except Exception as failure:
            error = [1, f"process {station.name} could not follow the launcher: {failure!r}"]
        with self._telling:
            self._busy = False
        notices = [station.notices.popleft() for _ in range(len(station.notices))] if station.notices else None
        frame: bytes = self._pack([request[0], error, result, notices])
        if self.station.confinement and len(frame) > link.MAX_FRAME_BYTES:
            limit = f"the limit of {link.MAX_FRAME_BYTES // 2**20} MiB for a message from a host"
            frame = self._pack([request[0], [1, f"{station.name}: its {request[1]} is over {limit}"], None, None])
        return frame

    def leave(self) -> None:
        self.leaving_since = self.leaving_since or monotonic()

    def finish(self) -> None:
        try:
            self.station.stop()
        except FlowhandError as error:
            print(error, file=sys.stderr)

    def _watch(self) -> None:
        with contextlib.suppress(BlockingIOError):
            if signal.SIGTERM in os.read(self._signals, 64):
                self.leave()
        if os.getppid() != self._parent:
            self.leave()
        if self.leaving_since is not None:
            self.station.watchdog.interrupt(Interrupted("was interrupted"))
            if monotonic() - self.leaving_since > LEAVE_SECONDS:
                _exit(STUCK_STATUS)
        with self._telling:  # while a request is being worked on, the main thread does not touch the link
            notices = self.station.notices
            headway = self.station.watchdog.pulse[0] and not self.station.watchdog.waited
            if self._busy and (notices or headway) and monotonic() - self._told > 0.1:
                taken = [notices.popleft() for _ in range(len(notices))]
                notices.extendleft(reversed([notice for notice in taken if notice[0] not in _NEWS]))
                self._told = monotonic()
                self.send_news(packer().pack([0, None, None, [notice for notice in taken if notice[0] in _NEWS]]))

    def _give_up(self, reason: Interrupted) -> None:
        self.station.abandon()
        _exit(STUCK_STATUS)


def _exit(status: int) -> None:
    with contextlib.suppress(OSError, ValueError):
        sys.stdout.flush()
    os._exit(status)


def confinement_from(folders: list[str | None] | None) -> Confinement | None:
    return Confinement(Path(folders[0] or ""), Path(folders[1]) if folders[1] else None) if folders else None


def main(setup: dict[str, Any]) -> None:
    pulse = shared.attach(setup["pulse"]).cast("i")
    servant = Servant(Station(pulse, setup["memory"], confinement_from(setup["confinement"])), setup["parent"])
    parent = link.link_to_parent(setup["listener"])
    servant.send_news, servant.stop_polling = parent.send, lambda: setattr(parent, "polls", False)
    try:
        while servant.leaving_since is None:
            if (frame := parent.receive(0.05)) is not None:
                parent.send(servant.reply(unpack(frame)))
    finally:
        servant.finish()
    parent.close(0.2)
    link.flush()


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
