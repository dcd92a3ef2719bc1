"""The live view: a page in the browser that shows a run and drives it, served by a process of its own."""

import contextlib
import importlib.util
import secrets
import socket
import threading
from collections.abc import Iterator
from time import monotonic
from typing import TYPE_CHECKING

from flowhand.errors import InputError

if TYPE_CHECKING:
    from flowhand.runtime.run import Run
    from flowhand.view.children import Child

__all__ = ["require_extra", "serve"]


def require_extra() -> None:
    if importlib.util.find_spec("nicegui") is None:
        raise InputError('the live view needs the extra "view": in flowhand\'s checkout, run `pip install ".[view]"`')


@contextlib.contextmanager
def serve(run: "Run", port: int = 0) -> Iterator[str]:
    """Show a run in the browser, and yield the page's address. Whoever has that address can drive the run.

    The server listens on loopback, by default on a free port.
    """
    from flowhand.view.children import Child

    require_extra()
    if run.finished:
        raise InputError("the run has ended, so there is nothing to show")
    if not run.controlled:
        raise InputError("the live view cannot reach a run that was launched with control=False")
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise InputError(f"the live view cannot listen on port {port}: {error}") from None
    with listener:
        port = listener.getsockname()[1]
        server = Child("flowhand.view.server", listener.fileno())
    token, leaving = secrets.token_urlsafe(24), threading.Event()
    teller = threading.Thread(target=_tell_the_end, args=(run, server, leaving), name="flowhand view", daemon=True)
    try:
        server.send({"run": run.name, "token": token})  # not among its arguments, which every user can list
        teller.start()
        yield f"http://127.0.0.1:{port}/?token={token}"
    finally:
        leaving.set()
        deadline = monotonic() + 0.7
        if teller.is_alive():
            teller.join(0.3)
        server.close(deadline)


def _tell_the_end(run: "Run", server: "Child", leaving: threading.Event) -> None:
    """A run that has ended answers no request, so its last status and log are sent unasked."""
    from flowhand.runtime.watching import news

    while not run.finished and not leaving.wait(0.2):
        pass
    if run.finished:
        with contextlib.suppress(OSError):
            server.send({"status": run.status(), **news(run, 0)})
