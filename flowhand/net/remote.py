"""The two ends of an encrypted link between a launcher and a host."""

import contextlib
import logging
import socket
import uuid
from collections.abc import Callable
from time import monotonic

import zmq
import zmq.backend
from zmq.utils import z85
from zmq.utils.monitor import recv_monitor_message

from flowhand.errors import InputError, RunError
from flowhand.net import keys
from flowhand.net.link import MAX_FRAME_BYTES, Link, new_socket

DEFAULT_PORT = 7570
DIAL_SECONDS = 5.0
_SILENCE_MS = 2000
_send, _recv, _get = zmq.backend.Socket.send, zmq.backend.Socket.recv, zmq.backend.Socket.get
_MORE = int(zmq.SNDMORE | zmq.NOBLOCK)
_WATCHED = (
    zmq.EVENT_CONNECTED | zmq.EVENT_DISCONNECTED | zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_HANDSHAKE_FAILED_AUTH
)
_PAIR = "Run `flowhand keys show` on {there}, and the command that it prints on {here}."


def split_address(address: str) -> tuple[str, int]:
    """Read ADDRESS, ADDRESS:PORT or [IPV6]:PORT."""
    name, colon, port = address.rpartition(":")
    if not colon or address.endswith("]"):
        name, port = address, str(DEFAULT_PORT)
    if not name or not port.isdecimal() or int(port) > 65535 or set(name) & set("/;* "):
        raise InputError(f"write an address as NAME:PORT, such as 127.0.0.1:{DEFAULT_PORT}, got {address!r}")
    return name.strip("[]"), int(port)


def _secure(kind: int, context: zmq.SyncContext | None = None) -> zmq.SyncSocket:
    made = new_socket(kind, context)
    made.curve_publickey, made.curve_secretkey = keys.own()
    made.maxmsgsize = MAX_FRAME_BYTES
    made.heartbeat_ivl, made.heartbeat_timeout = _SILENCE_MS // 4, _SILENCE_MS
    made.handshake_ivl = int(DIAL_SECONDS * 1000)
    return made


class HostLink(Link):
    """The launcher's end. It redials by itself, and then sends its last frame again; the host knows it by number."""

    def __init__(self, address: str, identity: bytes, host_key: bytes) -> None:
        super().__init__(_secure(zmq.DEALER))
        name, port = split_address(address)
        self.address, self.host_key = address, host_key
        self.up = False
        self.on_change: Callable[[bool], None] = lambda up: None
        self._last: bytes | None = None
        self.socket.identity, self.socket.curve_serverkey = identity, host_key
        self.socket.ipv6 = ":" in name
        self.socket.reconnect_ivl, self.socket.connect_timeout = 50, _SILENCE_MS
        self._monitor = Link(new_socket(zmq.PAIR))
        self._monitor.socket.rcvhwm = 0  # while paused nobody reads it, and a full monitor stalls all of ZeroMQ
        self.socket.monitor(endpoint := f"inproc://monitor-{uuid.uuid4().hex}", _WATCHED)
        self._monitor.socket.connect(endpoint)
        try:
            self.socket.connect(f"tcp://[{name}]:{port}" if ":" in name else f"tcp://{name}:{port}")
        except zmq.ZMQError:
            self.close()
            raise InputError(f"{address} is not an address") from None

    def send(self, frame: bytes) -> None:
        if len(frame) > MAX_FRAME_BYTES:
            raise RunError(f"a message for {self.address} is over the limit of {MAX_FRAME_BYTES // 2**20} MiB")
        self._last = frame
        Link.send(self, frame)

    def receive(self, seconds: float) -> bytes | None:
        frame = _recv(self.socket) if self.wait(seconds) else None
        while (frame is None or not self.up) and (event := self._next_event(0)) is not None:
            if event == zmq.EVENT_HANDSHAKE_SUCCEEDED and self._last is not None:
                Link.send(self, self._last)
            up = event == zmq.EVENT_HANDSHAKE_SUCCEEDED or (self.up and event != zmq.EVENT_DISCONNECTED)
            if up != self.up:
                self.up = up
                self.on_change(up)
        return frame

    def handshake(self, check: Callable[[], None]) -> int | None:
        """Wait for the first handshake. Return the event that ended it, or None if nobody answered."""
        connected, until = False, monotonic() + DIAL_SECONDS
        while monotonic() < until:
            check()
            event = self._next_event(0.05)
            connected |= event == zmq.EVENT_CONNECTED
            self.up = event == zmq.EVENT_HANDSHAKE_SUCCEEDED
            if self.up or event == zmq.EVENT_HANDSHAKE_FAILED_AUTH or (connected and event == zmq.EVENT_DISCONNECTED):
                return event
        return None

    def close(self, linger: float = 0.0) -> None:
        self.socket.disable_monitor()
        self._monitor.close()
        super().close(linger)

    def _next_event(self, seconds: float) -> int | None:
        monitor = self._monitor.socket
        return int(recv_monitor_message(monitor)["event"]) if monitor.poll(int(seconds * 1000)) else None


def dial(address: str, identity: bytes, check: Callable[[], None], host_key: bytes | None = None) -> HostLink:
    """Connect to a host that holds one of the trusted keys (or this user's own), or say why not."""
    candidates = [host_key] if host_key else [*keys.trusted().values(), keys.own()[0]]
    for key in candidates * 2:  # twice: a host that is just between two runs hangs up too
        link = HostLink(address, identity, key)
        try:
            outcome = link.handshake(check)
        finally:
            if not link.up:
                link.close()
        if link.up:
            return link
        if outcome is None:
            raise RunError(f"no host answers at {address}. Is `flowhand host --listen {address}` running there?")
        if outcome == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
            advice = _PAIR.format(there="this machine", here="the host")
            raise RunError(f"the host at {address} does not trust this machine's key. {advice}")
    advice = _PAIR.format(there="the host", here="this machine")
    raise RunError(f"{address} has no key that this machine trusts, or is not a flowhand host. {advice}")


def listen(address: str) -> socket.socket:
    name, port = split_address(address)
    try:
        return socket.create_server((name, port), family=socket.AF_INET6 if ":" in name else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen on {address}: {error.strerror}") from None


class _Trusted:
    """Looks at the trusted keys on each handshake, so that pairing needs no restart."""

    def callback(self, domain: str, key: bytes) -> bool:
        known = z85.decode(key) in (keys.own()[0], *keys.trusted().values())
        if not known:
            logging.getLogger("flowhand").warning("refused the unknown key %s", z85.decode(key).hex())
        return known


class Gate(Link):
    """The host's end, on an inherited listening socket. Every peer has shown a trusted key."""

    def __init__(self, descriptor: int) -> None:
        from zmq.auth.thread import ThreadAuthenticator

        self._authenticator = ThreadAuthenticator(zmq.Context.instance())
        self._authenticator.start()
        self._authenticator.configure_curve_callback("flowhand", _Trusted())
        super().__init__(_secure(zmq.ROUTER))
        self.socket.curve_server = self.socket.router_handover = self.socket.router_mandatory = True
        self.socket.zap_domain = b"flowhand"
        self.socket.setsockopt(zmq.USE_FD, descriptor)
        self.socket.bind("tcp://127.0.0.1:1")  # not used: the descriptor has the address

    def take(self) -> tuple[bytes, bytes]:
        """Return the sender and the frame that `wait` announced. A message of several frames comes back empty."""
        sender, frame = _recv(self.socket), _recv(self.socket)
        while _get(self.socket, zmq.RCVMORE):
            _recv(self.socket)
            frame = b""
        return sender, frame

    def send_to(self, peer: bytes, frame: bytes) -> bool:
        """Queue a frame, and return whether that peer is connected."""
        try:
            _send(self.socket, peer, _MORE)
        except zmq.ZMQError as error:
            return error.errno == zmq.EAGAIN
        _send(self.socket, frame)
        return True

    def close(self, linger: float = 0.0) -> None:
        super().close(linger)
        with contextlib.suppress(zmq.ZMQError):
            self._authenticator.stop()
