"""A ZeroMQ socket that carries whole frames, and the pair of them that joins a process to its child."""

import os
import select
import socket
import tempfile
from collections.abc import Sequence
from time import perf_counter

import zmq
import zmq.backend

from flowhand.errors import RunError

MAX_FRAME_BYTES = 256 * 2**20
SPIN_SECONDS = 0.001
MAX_REST = 200

# pyzmq's convenience layer and its enums cost microseconds, which is what a tick is measured in.
_send, _recv, _get = zmq.backend.Socket.send, zmq.backend.Socket.recv, zmq.backend.Socket.get
_EVENTS, _POLLIN, _NOBLOCK = zmq.EVENTS, int(zmq.POLLIN), int(zmq.NOBLOCK)


def new_socket(kind: int, context: zmq.SyncContext | None = None) -> zmq.SyncSocket:
    made: zmq.SyncSocket = (context or zmq.Context.instance()).socket(kind)
    made.linger = 0
    made.sndhwm = 0  # never drop: the lock-step itself bounds what can be queued
    return made


class Link:
    """One end of a connection. Only one thread at a time may use it."""

    def __init__(self, connected: zmq.SyncSocket) -> None:
        self.socket = connected
        self.polls = True
        self._rest, self._misses = 0, 0.0

    def send(self, frame: bytes) -> None:
        """Queue a frame. If the peer is gone it is dropped, which the caller finds out by waiting for the reply."""
        try:  # noqa: SIM105 (contextlib.suppress is slow)
            _send(self.socket, frame, _NOBLOCK)
        except zmq.Again:
            pass

    def wait(self, seconds: float, others: Sequence["Link"] = ()) -> bool:
        """Return whether a frame is here within `seconds`. A frame on one of `others` ends the wait too.

        Waking from a blocking wait costs more than a whole tick, so this polls first. Each time that polling does not
        pay, it is left out of ever more waits: an idle or paced graph must not burn a core, and on a busy machine
        every yield gives a whole time slice away.
        """
        mine = self.socket
        if self._rest:
            self._rest -= 1
        elif seconds and self.polls and not others:
            until = perf_counter() + SPIN_SECONDS
            while perf_counter() < until:
                if _get(mine, _EVENTS) & _POLLIN:  # type: ignore[operator]
                    self._misses *= 0.95
                    return True
                os.sched_yield()
            self._misses = min(2 * self._misses + 1, MAX_REST)
            self._rest = int(self._misses)
        sockets = [(link.socket, _POLLIN) for link in (self, *others)]
        return mine in dict(zmq.zmq_poll(sockets, int(seconds * 1000)))

    def receive(self, seconds: float) -> bytes | None:
        return _recv(self.socket) if self.wait(seconds) else None

    def close(self, linger: float = 0.0) -> None:
        self.socket.close(int(linger * 1000))


def link_to_child() -> tuple[Link, socket.socket]:
    """Return a link, and the listening socket that a child inherits to take up the other end.

    The link's connection is already waiting in that socket's queue, so the socket file is gone before the child starts.
    """
    mine = new_socket(zmq.PAIR)
    mine.handshake_ivl = 0
    mine.reconnect_ivl = -1
    listener = socket.socket(socket.AF_UNIX)
    with tempfile.TemporaryDirectory(prefix="flowhand-", dir="/tmp") as folder:  # TMPDIR may be too long for a socket
        listener.bind(f"{folder}/link")
        listener.listen(1)
        mine.connect(f"ipc://{folder}/link")
        waiting = select.poll()
        waiting.register(listener, select.POLLIN)
        if not waiting.poll(10_000):
            raise RunError("cannot open a local socket")
    return Link(mine), listener


def link_to_parent(descriptor: int) -> Link:
    mine = new_socket(zmq.PAIR)
    mine.setsockopt(zmq.USE_FD, descriptor)
    mine.bind("ipc://parent")
    return Link(mine)


def flush() -> None:
    """Before this process exits, give closed links their linger time to deliver."""
    zmq.Context.instance().destroy()
