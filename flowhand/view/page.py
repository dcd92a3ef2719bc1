"""One open page: the controls, the tiles, the module's panel, the diagram and the log."""

import contextlib
import logging
from functools import partial
from typing import Any

from nicegui import background_tasks, ui

from flowhand.errors import FlowhandError
from flowhand.view.diagram import Diagram
from flowhand.view.inspector import Inspector
from flowhand.view.live_graph import LiveGraph
from flowhand.view.tiles import Board
from flowhand.view.watcher import LOG_LINES, Watcher
from flowhand.view.widgets import Live, box, icon_button, put

_MAKE_SAFE = """async () => {
  const reply = await fetch(`${window.path_prefix}/safe`, {method: "POST"}).catch(() => null);
  const text = reply ? await reply.text() : "the run cannot be reached";
  Quasar.Notify.create(reply?.ok
    ? {message: text, type: "positive", position: "bottom"}
    : {message: `Not made safe: ${text}`, type: "negative", position: "bottom", timeout: 0, closeBtn: true});
}"""
_NEXT_PAINT = "new Promise((resolve) => requestAnimationFrame(() => resolve(true)))"


class Page:
    def __init__(self, watcher: Watcher) -> None:
        self._watcher, self._client = watcher, ui.context.client
        self._graph: LiveGraph | None = None
        self._question: str | None = None
        self._logged = 0
        ui.page_title(f"{watcher.name} - flowhand")
        ui.colors(primary="#0072b2", positive="#007a59", negative="#c62828")
        with box("page") as self._root:
            self._build_header()
            self._banner = ui.label().classes("banner").props("role=alert")
            self._asking = box("question")
            with ui.splitter(horizontal=True, value=58, limits=(15, 90)) as splitter:
                with splitter.before, box("top"):
                    self._board = Board(watcher)
                    self._inspector = Inspector(watcher, self._board)
                with splitter.after:
                    self._diagram = Diagram(self._inspector.select, lambda name: self._board.toggle(("port", name)))
            with box("card log") as log:
                with box("scroller"):
                    self._log = box("lines").props("role=log")
                self._progress = Live("progress")
                with box("corner"):
                    icon_button("unfold_more", "Enlarge the log", lambda: log.classes(toggle="large"))
        background_tasks.create(self._follow())

    def _build_header(self) -> None:
        with ui.element("header"):
            ui.label("flowhand").classes("brand")
            ui.label(self._watcher.name).classes("run")
            self._state = ui.label("connecting").classes("state")
            self._tick = Live("tick")
            self._pace = Live("pace")
            self._buttons = {
                command: ui.button(command.title(), icon=icon, color=None, on_click=partial(self._do, command))
                for command, icon in (
                    ("pause", "pause"),
                    ("step", "skip_next"),
                    ("resume", "play_arrow"),
                    ("stop", "stop"),
                )
            }
            self._safe = ui.button("Make safe", icon="front_hand", color="negative").classes("safe")
            self._safe.on("click", js_handler=_MAKE_SAFE).props["title"] = "Pause, and put the hand in its safe state"
            for button in (*self._buttons.values(), self._safe):
                button.props("unelevated no-caps no-wrap")

    async def _follow(self) -> None:
        """Send a frame only when the browser has painted the last, so that a slow or hidden page asks for less."""
        watcher, client = self._watcher, self._client
        await client.connected()
        watcher.on_end.add(self._end)
        try:
            while not client.is_deleted:
                if not watcher.ended:
                    await watcher.next_frame(self._board.wanted())
                if (graph := watcher.graph) is not None and watcher.status and graph is not self._graph:
                    await self._diagram.set_graph(graph)
                    if client.is_deleted:
                        return
                    self._graph = graph
                    self._inspector.set_graph(graph)
                if client.is_deleted:
                    return
                if watcher.ended:
                    self._end()
                    return
                self._refresh()
                with contextlib.suppress(TimeoutError):
                    await client.run_javascript(_NEXT_PAINT, timeout=60)
        finally:
            watcher.on_end.discard(self._end)

    def _refresh(self) -> None:
        if not (status := self._watcher.status):
            self._banner.text = self._watcher.trouble
            return
        with self._root:
            self._refresh_header(status)
            self._refresh_question(None if self._watcher.ended else status["question"])
            self._refresh_log()
            if self._graph is not None:
                self._board.refresh()
                self._inspector.refresh()
                self._diagram.refresh(status, self._inspector.path, self._board.ports)

    def _refresh_header(self, status: dict[str, Any]) -> None:
        watcher, state = self._watcher, status["state"]
        going = state in ("running", "paused", "idle")
        self._state.text = "safe" if state == "paused" and watcher.safe_at == watcher.tick else state
        put(self._state, "data-state", self._state.text)
        self._tick.show_text(f"tick {watcher.tick:,}")
        pace = f"{1 / status['tick_duration']:.4g} Hz" if status["pacing"] else ""
        late = status["pacing"] and status["pacing"]["overruns"]
        self._pace.show_text(f"{pace}, {late:,} late" if late else pace)
        going_on = (_progress(path, *it["progress"]) for path, it in status["modules"].items() if it["progress"])
        self._progress.show_text("\n".join(going_on))
        for command, button in self._buttons.items():
            button.enabled = going and {"pause": "paused", "resume": "running"}.get(command) != state
        self._banner.text = self._news(status)
        put(self._banner, "data-state", state)

    def _news(self, status: dict[str, Any]) -> str:
        if status["state"] == "disconnected":
            return "The view has lost its run, and shows what it saw last. Look at the launcher's terminal."
        if self._watcher.ended:
            ending = f"The run {status['state']} after tick {status['tick']:,}. Its files are in {status['folder']}"
            return "\n".join(filter(None, [ending, status["error"]]))
        if status["state"] in ("stopped", "finished"):
            return "Writing the reports\N{HORIZONTAL ELLIPSIS}"
        return f"The run is waiting for {status['waiting_for']}" if status["waiting_for"] else self._watcher.trouble

    def _refresh_question(self, question: str | None) -> None:
        if question == self._question:
            return
        self._question = question
        with self._asking.clear():
            if question is not None:

                async def answer() -> None:
                    await self._do("answer", question=question, text=field.value.strip())
                    field.value = ""

                ui.label(question)
                field = ui.input().props("dense outlined aria-label=Answer").on("keydown.enter", answer)
                ui.button("Answer", on_click=answer).props("unelevated dense no-caps")

    def _refresh_log(self) -> None:
        with self._log:
            for number, tick, level, text in self._watcher.log:
                if number > self._logged:
                    self._logged = number
                    kind = "error" if level >= logging.ERROR else "warning" if level >= logging.WARNING else ""
                    ui.label(text).classes(kind).props["data-tick"] = f"{tick:,}"
        for line in list(self._log)[:-LOG_LINES]:
            line.delete()

    async def _do(self, command: str, **arguments: Any) -> None:
        try:
            await self._watcher.command(command, **arguments)
        except FlowhandError as error:
            if not self._watcher.ended and command != "stop":  # how the run ended goes in the banner
                with self._root:
                    ui.notify(str(error), type="negative", multi_line=True)

    def _end(self) -> None:
        if not self._client.is_deleted:
            self._refresh()
            self._root.classes("ended")
            self._safe.disable()
            self._client.run_javascript("window.socket.io.reconnection(false)")


def _progress(path: str, done: int, total: int | None, text: str) -> str:
    return f"{path}: {done:,}{f' of {total:,}' if total else ''}{f', {text}' if text else ''}"
