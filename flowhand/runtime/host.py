"""The process that serves one run on a host, and then ends.

The run's first place lives in this process, so that its ticks cost no extra hop. Any others are children, whose
frames are passed through. A request that comes again after the link was cut is answered again, but not done again.
"""

import json
import os
import sys
from dataclasses import dataclass
from time import monotonic
from typing import Any

from flowhand.errors import FlowhandError
from flowhand.net import link
from flowhand.net.codec import Malformed, pack, unpack
from flowhand.net.remote import Gate
from flowhand.runtime.crew import MAX_PROCESSES, TOKEN_LENGTH
from flowhand.runtime.places import REDIAL_SECONDS, Child, version
from flowhand.runtime.processes import reap
from flowhand.runtime.station import Station
from flowhand.runtime.supervisor import START_FAILED
from flowhand.runtime.worker import LEAVE_SECONDS, LOST_STATUS, Servant, confinement_from

TAKEOVER_SECONDS = 5.0  # a launcher that has been away this long gives way to a new one
_PROBE = pack([0, None, None, None])


@dataclass
class _Peer:
    child: Child | None
    number: int = 0  # of the latest request
    reply: bytes | None = None  # None while that is being worked on
    leaving: bool = False


class Host:
    def __init__(self, gate: Gate, servant: Servant, confinement: list[str | None]) -> None:
        self._gate, self._servant, self._confinement = gate, servant, confinement
        self._peers: dict[bytes, _Peer] = {}
        self._children: dict[bytes, Child] = {}
        self._main = b""
        self._probed_at = monotonic()
        self._absent_since: float | None = None
        self._claimants: dict[bytes, int] = {}
        servant.stop_polling = lambda: setattr(gate, "polls", False)
        servant.send_news = lambda frame: gate.send_to(self._main, frame)

    def serve(self) -> None:
        while self._servant.leaving_since is None:
            working = {name: child for name, child in self._children.items() if self._peers[name].reply is None}
            if self._gate.wait(0.05, [child.link for child in working.values()]):
                self._request(*self._gate.take())
            elif self._main and monotonic() - self._probed_at > 0.5:
                self._look_for_launcher()
            for name, child in working.items():
                self._pass_back(name, child)

    def close(self) -> None:
        for child in self._children.values():
            child.process.terminate()
        self._servant.finish()
        deadline = monotonic() + LEAVE_SECONDS
        for child in self._children.values():
            reap(child.process, deadline)
        self._gate.close(0.2)

    def _request(self, sender: bytes, frame: bytes) -> None:
        try:
            request = unpack(frame)
            if type(request) is not list or len(request) not in (3, 4) or type(request[0]) is not int:
                raise Malformed("malformed data (not a request)")
        except Malformed as error:
            self._refuse(sender, 0, f"the host refused a frame: {error}")
            return
        if (peer := self._peers.get(sender) or self._admit(sender, request)) is None:
            return
        if request[0] > peer.number:
            peer.number, peer.reply, self._absent_since = request[0], None, None
            if request[1] == "hello":
                peer.reply = pack([request[0], None, None, None])
            elif peer.child is None:
                peer.reply = self._servant.reply(request)
            else:
                peer.leaving = request[1] == "leave"
                peer.child.link.send(frame)
        if request[0] == peer.number and peer.reply is not None:
            self._gate.send_to(sender, peer.reply)

    def _admit(self, sender: bytes, request: list[Any]) -> _Peer | None:
        number = request[0]
        if request[1] != "hello":
            self._refuse(sender, number, "the host no longer has this run: it was restarted, or gave the run up")
        elif request[2] != [version()]:
            theirs = f"{request[2][0]!s:.60}" if type(request[2]) is list and request[2] else "another"
            self._refuse(
                sender, number, f"the host has flowhand {version()} and the launcher {theirs}; install the same"
            )
        elif not self._main:
            print("a run has begun")
            self._main, self._peers[sender] = sender, _Peer(None)
        elif sender[:TOKEN_LENGTH] != self._main[:TOKEN_LENGTH]:
            self._claimants[sender] = number
            self._look_for_launcher()
        elif len(self._peers) > MAX_PROCESSES:
            self._refuse(sender, number, f"a run may have at most {MAX_PROCESSES} processes on a host")
        else:
            self._children[sender] = Child(None, self._confinement)
            self._peers[sender] = _Peer(self._children[sender])
        return self._peers.get(sender)

    def _look_for_launcher(self) -> None:
        """Refuse newcomers while the launcher is connected. If it stays away, end; they redial the next process."""
        now = self._probed_at = monotonic()
        if self._gate.send_to(self._main, _PROBE):
            self._absent_since = None
            for sender, number in self._claimants.items():
                self._refuse(sender, number, "the host is busy with another run; stop that one first")
            self._claimants.clear()
            return
        self._absent_since = self._absent_since or now
        if now - self._absent_since > (TAKEOVER_SECONDS if self._claimants else REDIAL_SECONDS):
            print("the launcher has not come back")
            self._servant.leave()

    def _pass_back(self, name: bytes, child: Child) -> None:
        peer, fate = self._peers[name], child.fate()
        while (frame := child.link.receive(0)) is not None:
            if unpack(frame)[0] == peer.number:
                peer.reply = frame
            self._gate.send_to(name, frame)
        if peer.reply is None and peer.leaving and child.process.returncode == 0:
            peer.reply = pack([peer.number, None, None, None])  # its own last word can be lost as its link closes
            self._gate.send_to(name, peer.reply)
        elif peer.reply is None and fate:
            peer.reply = self._refuse(name, peer.number, f"its process on the host {fate}")

    def _refuse(self, sender: bytes, number: int, reason: str) -> bytes:
        print(reason, file=sys.stderr)
        frame = pack([number, [LOST_STATUS, reason], None, None])
        self._gate.send_to(sender, frame)
        return frame


def main(setup: dict[str, Any]) -> None:
    try:
        os.chdir(setup["confinement"][0])
        servant = Servant(Station(confinement=confinement_from(setup["confinement"])), setup["parent"])
        host = Host(Gate(setup["listener"]), servant, setup["confinement"])
    except (OSError, FlowhandError) as error:
        print(error, file=sys.stderr)
        os._exit(START_FAILED)
    try:
        host.serve()
    finally:
        host.close()
        link.flush()


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
