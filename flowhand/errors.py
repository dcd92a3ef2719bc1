"""The errors that flowhand shows to users as a plain message, with no traceback."""

import difflib
from collections.abc import Iterable


class FlowhandError(Exception):
    """Base of all flowhand's errors."""

    exit_status = 1


class InputError(FlowhandError, ValueError):
    """The user gave something wrong: a value, a file, a name."""

    exit_status = 2


class GraphError(InputError):
    """Everything that is wrong with a graph, each problem as `file:line: path: cause`."""

    def __init__(self, problems: Iterable[str] | str) -> None:
        self.problems = [problems] if isinstance(problems, str) else list(dict.fromkeys(problems))
        super().__init__("\n".join(self.problems))


class RunError(FlowhandError, RuntimeError):
    """Something failed while running: a module, a device, a process, a link, the disk."""


def suggest(word: str, known: Iterable[str]) -> str:
    """Return the end of a message about the unknown `word`: the nearest known one, or else a short list of them."""
    by_lower = {name.lower(): name for name in known}
    if close := difflib.get_close_matches(word.lower()[:100], by_lower, n=1):
        return f"; did you mean {by_lower[close[0]]}?"
    return f"; choose from {', '.join(by_lower.values())}" if 0 < len(by_lower) <= 16 else ""
