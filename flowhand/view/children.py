"""The view's processes. Each takes messages from its parent, runs at low priority, and ends when its parent does."""

import contextlib
import json
import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from flowhand.net.codec import pack, unpack
from flowhand.runtime.processes import reap, spawn

NICENESS = 10


class _End:
    """One end of a socket pair. The standard library's Connection does the framing; nothing is pickled."""

    def __init__(self, mine: socket.socket) -> None:
        self._socket = mine
        self._frames: Connection[bytes, bytes] = Connection(os.dup(mine.fileno()))

    def send(self, message: Any) -> None:
        self._frames.send_bytes(pack(message))

    def receive(self) -> Any:
        """Wait for a message; raise EOFError or OSError if the other end has gone."""
        return unpack(self._frames.recv_bytes())


class Child(_End):
    def __init__(self, module: str, listener: int | None = None) -> None:
        mine, theirs = socket.socketpair()
        with theirs:
            self._process = spawn(
                module, {"link": theirs.fileno(), "listener": listener}, [theirs.fileno(), listener], lowly=True
            )
        super().__init__(mine)

    def close(self, deadline: float) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        reap(self._process, deadline)
        self._socket.close()
        self._frames.close()


class Parent(_End):
    """What a process that was started as a Child makes first."""

    def __init__(self) -> None:
        setup = json.loads(sys.argv[1])
        super().__init__(socket.socket(fileno=setup["link"]))
        self.listener: int = setup["listener"]
        self.before_leaving: Callable[[], None] = lambda: None
        os.nice(NICENESS)
        threading.Thread(target=self._follow, args=(setup["parent"],), daemon=True).start()

    def leave(self) -> None:
        try:
            self.before_leaving()
        finally:
            os._exit(0)

    def _follow(self, parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        self.leave()
