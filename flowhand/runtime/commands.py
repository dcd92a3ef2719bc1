"""What a run does for other processes: the commands of the terminal and of the live view."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from flowhand.errors import InputError
from flowhand.net.codec import pack
from flowhand.runtime import changes, watching

if TYPE_CHECKING:
    from flowhand.runtime.run import Run


def obey(run: "Run", command: str, arguments: dict[str, Any]) -> Any:
    """Return the command's result as JSON data or, where it holds arrays, as packed bytes."""
    engine = run.engine
    commands: dict[str, Callable[..., Any]] = {
        "set": lambda name, value, folder: changes.set_parameter(engine, name, value, folder),
        "swap": lambda path, to, params, folder: str(changes.swap(engine, path, to, params, folder)),
        "safe": run.make_safe,
        "answer": lambda question, text: engine.between_ticks(lambda: _answer(run, question, text)),
        "look": lambda items, after: pack(watching.look(run, items, after)),
        "graph": lambda: pack(watching.graph(run)),
    }
    commands |= {name: getattr(run, name) for name in ("status", "pause", "step", "resume", "stop", "save")}
    return commands[command](**arguments)


def _answer(run: "Run", question: str, text: str) -> None:
    """An answer may move the hand, so it goes only to the question that the person saw."""
    if run.question != question:
        raise InputError("that question has been answered already")
    run.answer(text)
