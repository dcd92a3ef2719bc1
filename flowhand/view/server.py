"""The view's process: a web server that reaches its run through the control channel, as a second terminal does."""

import asyncio
import contextlib
import socket
import threading
from pathlib import Path

from flowhand.errors import FlowhandError
from flowhand.view.children import Parent
from flowhand.view.watcher import Watcher

_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><rect width="16" height="16" rx="3" fill="#16222f"/>'
    '<path d="M4 8 12 4M4 8 12 12" stroke="#fff"/><g fill="#56b4e9"><circle cx="4" cy="8" r="2"/>'
    '<circle cx="12" cy="4" r="2"/><circle cx="12" cy="12" r="2"/></g></svg>'
)


def main() -> None:
    parent = Parent()
    setup = parent.receive()
    watcher = Watcher(setup["run"])
    parent.before_leaving = watcher.close

    def hear_the_end() -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                watcher.note_end(parent.receive())
        parent.leave()

    threading.Thread(target=hear_the_end, daemon=True).start()
    asyncio.run(_serve(watcher, setup["token"], socket.socket(fileno=parent.listener)))


async def _serve(watcher: Watcher, token: str, listener: socket.socket) -> None:
    # These take a second to import, and by now the process follows its parent.
    import uvicorn
    from fastapi import FastAPI
    from fastapi.responses import PlainTextResponse
    from nicegui import app, run, ui

    from flowhand.view.guard import Guard
    from flowhand.view.page import Page

    @ui.page("/")
    def page() -> None:
        Page(watcher)

    @app.post("/safe")
    async def make_safe() -> PlainTextResponse:
        """A plain request, so that it waits behind nothing on the page's socket, and works while that is down."""
        try:
            return PlainTextResponse(f"Safe, and paused after tick {await watcher.make_safe()}")
        except FlowhandError as error:
            return PlainTextResponse(str(error), 409)

    ui.add_css(Path(__file__).with_name("page.css").read_text(encoding="utf-8"), shared=True)
    # NiceGUI makes a process pool that the view never uses; any other kind leaves named semaphores behind at a kill.
    run.process_pool_start_method = "fork"
    outer = FastAPI(openapi_url=None)
    ui.run_with(
        outer,
        title="flowhand",
        favicon=_ICON,
        mount_path=f"/{token}",
        tailwind=False,
        binding_refresh_interval=None,
        gzip_middleware_factory=None,
        reconnect_timeout=15,
        show_welcome_message=False,
    )
    config = uvicorn.Config(Guard(outer, token), log_level="error", proxy_headers=False, ws_per_message_deflate=False)
    await asyncio.gather(watcher.watch(), uvicorn.Server(config).serve([listener]))


if __name__ == "__main__":
    main()
