"""A TCP relay on loopback that a test can cut, as a cable would be."""

import contextlib
import select
import socket
import threading


class Relay:
    def __init__(self, target):
        name, port = target.rsplit(":", 1)
        self._target = (name, int(port))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.seen = bytearray()  # the first bytes that passed, both ways
        self._pairs = {}
        self._state = "open"
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def cut(self, silently=False):
        """Close every connection and refuse new ones; or, silently, swallow whatever is sent."""
        self._state = "silent" if silently else "cut"

    def mend(self):
        self._state = "open"

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self._state = "closed"
        self._thread.join()

    def _serve(self):
        broken = set()
        while self._state != "closed":
            if self._state == "cut":
                self._drop(list(self._pairs))
            for ready in select.select([self._listener, *self._pairs], [], [], 0.005)[0]:
                if ready is self._listener:
                    self._accept()
                    continue
                if ready not in self._pairs:
                    continue
                if self._state == "silent":
                    broken |= {ready, self._pairs[ready]}  # a stream with a hole in it never recovers
                try:
                    if not (data := ready.recv(1 << 16)):
                        raise OSError
                    if ready not in broken:
                        self.seen += data if len(self.seen) < 1 << 20 else b""
                        self._pairs[ready].sendall(data)
                except OSError:
                    self._drop([ready, self._pairs[ready]])
        self._drop(list(self._pairs))
        self._listener.close()

    def _accept(self):
        near = self._listener.accept()[0]
        with contextlib.suppress(OSError):
            if self._state == "open":
                far = socket.create_connection(self._target)
                for end in (near, far):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._pairs |= {near: far, far: near}
                return
        near.close()

    def _drop(self, ends):
        for end in ends:
            del self._pairs[end]
            end.close()
