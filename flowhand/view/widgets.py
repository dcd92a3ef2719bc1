"""Small things that the parts of the page share."""

import html
import json
from collections.abc import Callable
from typing import Any

from nicegui import ui


def box(classes: str) -> ui.element:
    return ui.element("div").classes(classes)


class Live(ui.element):
    """A box for what changes with every frame. It goes past Vue, where any update renders the whole page again."""

    def __init__(self, classes: str) -> None:
        super().__init__("div")
        self.classes(classes)
        self._html = ""

    def show_text(self, text: str) -> None:
        self.show_html(html.escape(text))

    def show_html(self, markup: str) -> None:
        """For HTML of the view's own making, in which every text is escaped already."""
        if markup != self._html:
            self._html = markup
            self.client.run_javascript(f"(getHtmlElement({self.id}) ?? {{}}).innerHTML = {json.dumps(markup)}")


def icon_button(icon: str, label: str, action: Callable[[], Any]) -> ui.button:
    button = ui.button(icon=icon, on_click=action, color=None).props("flat dense round size=sm").classes("tool")
    button.props.update({"aria-label": label, "title": label})
    return button


def put(element: ui.element, name: str, value: object) -> None:
    """Set an attribute, sending nothing if it is as it was."""
    if element.props.get(name) != value:
        element.props[name] = value


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    unit, scale = ("\N{MICRO SIGN}s", 1e6) if seconds < 1e-3 else ("ms", 1e3) if seconds < 1 else ("s", 1)
    return f"{seconds * scale:.{0 if seconds * scale >= 9.95 else 1}f} {unit}"


def module_state(status: dict[str, Any], path: str) -> str:
    """A module of a run that stands still is in the run's state."""
    if status["waiting_for"] == path:
        return "busy"
    state: str = status["modules"][path]["state"]
    return status["state"] if state == "ticking" and status["state"] != "running" else state
