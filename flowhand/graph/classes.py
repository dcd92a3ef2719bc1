"""Finding a module's class: by registered name, `package.module:Class` or `file.py:Class`."""

import functools
import hashlib
import importlib
import importlib.metadata
import importlib.util
import linecache
import sys
import traceback
import types
from pathlib import Path
from typing import Any

from flowhand.errors import InputError, suggest
from flowhand.module import Module

_KERNEL = Path(__file__).parents[1]
_MEMORY = "<memory>"
_in_memory: dict[str, Any] = {}
_loaded_from: dict[str, bytes] = {}


@functools.cache
def registered() -> dict[str, str]:
    """Return `package.module:Class` for each class that an installed package registers, by name."""
    return {entry.name: entry.value for entry in importlib.metadata.entry_points(group="flowhand.classes")}


def find_class(reference: str, folder: str | Path = ".", *, reload: bool = False) -> type[Module]:
    """Import the class that a graph calls `reference`. A file is found from `folder`, and read again if edited.

    `reload` also reads a package's module again, if its source has been edited.
    """
    if reference in _in_memory:
        remembered: type[Module] = _in_memory[reference]
        return remembered
    if reference.startswith(_MEMORY):
        name = reference.rpartition(":")[2]
        raise InputError(f"{name} exists only in the program that defined it; to use it here, put it in a file")
    if ":" not in reference and reference not in registered():
        raise InputError(f"there is no class {reference}{suggest(reference, registered()) or '; see `flowhand list`'}")
    source, _, name = registered().get(reference, reference).rpartition(":")
    try:
        code = _from_file(Path(folder, source).resolve()) if source.endswith(".py") else _from_package(source, reload)
        found = getattr(code, name, None)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot import {source}:\n{user_traceback(error)}") from None
    if not (isinstance(found, type) and issubclass(found, Module)):
        known = [key for key, item in vars(code).items() if isinstance(item, type) and issubclass(item, Module)]
        raise InputError(f"{source} has no Module class {name}{suggest(name, known)}")
    if reload and not source.endswith(".py") and found.__module__ != source:
        return find_class(f"{found.__module__}:{found.__name__}", reload=True)
    if found.__module__ not in _loaded_from and (file := getattr(sys.modules.get(found.__module__), "__file__", None)):
        _loaded_from[found.__module__] = Path(file).read_bytes()
    return found


def reference_to(cls: type) -> str:
    """Return text that `find_class` takes for this class; in this process, even if it cannot be imported."""
    code = sys.modules.get(cls.__module__)
    if getattr(code, cls.__qualname__, None) is cls and cls.__module__ != "__main__":
        file = getattr(code, "__file__", None)
        return f"{file if '@' in cls.__module__ else cls.__module__}:{cls.__qualname__}"
    _in_memory[reference := f"{_MEMORY}{id(cls):x}:{cls.__name__}"] = cls
    return reference


def user_traceback(error: BaseException) -> str:
    """Format an exception without the kernel's own frames."""
    linecache.checkcache()
    report = traceback.TracebackException.from_exception(error)
    report.stack = user_frames(report.stack)
    return "".join(report.format()).rstrip()


def user_frames(stack: traceback.StackSummary) -> traceback.StackSummary:
    return traceback.StackSummary.from_list([frame for frame in stack if not _is_kernel(frame.filename)])


def _is_kernel(filename: str) -> bool:
    path = Path(filename)
    inside = path.is_relative_to(_KERNEL) and not path.is_relative_to(_KERNEL / "modules")
    return inside or "importlib" in filename


def _from_file(path: Path) -> types.ModuleType:
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    return _execute(f"{path.stem}@{hashlib.sha256(bytes(path)).hexdigest()[:8]}", path, package="")


def _from_package(name: str, reload: bool) -> types.ModuleType:
    try:
        code = importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name and f"{name}.".startswith(f"{error.name}."):
            raise InputError(f"no Python module {name} is installed; for a file, write {name}.py") from None
        raise
    if reload and name in _loaded_from and name != "__main__" and code.__file__:
        return _execute(name, Path(code.__file__), code.__package__ or "")
    return code


def _execute(name: str, path: Path, package: str) -> types.ModuleType:
    """Run a source file as a new Python module, unless it is unchanged. The old module's classes stay as they are."""
    source = path.read_bytes()
    previous = sys.modules.get(name)
    if previous is not None and _loaded_from.get(name) == source:
        return previous
    code = types.ModuleType(name)
    code.__file__, code.__package__ = str(path), package
    if previous is not None and hasattr(previous, "__path__"):
        code.__path__ = previous.__path__
    if not package and str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # so that it can import the files beside it
    sys.modules[name] = code
    try:
        # Not through importlib, whose bytecode cache misses an edit of the same length within the same second.
        exec(compile(source, path, "exec"), vars(code))  # noqa: S102
    except BaseException:
        del sys.modules[name]
        if previous is not None:
            sys.modules[name] = previous
        raise
    _loaded_from[name] = source
    return code
