"""A station's side of the live view: one port or one module's pictures, cut down to what a screen can show."""

import itertools
from time import thread_time
from typing import TYPE_CHECKING, Any

import numpy as np

from flowhand.arrays import Array
from flowhand.module import Module
from flowhand.runtime import inspection
from flowhand.runtime.lines import EventLine, SignalLine

if TYPE_CHECKING:
    from flowhand.runtime.station import Station

MAX_ALONG = 2048
MAX_VALUES = 65_536
MAX_FIELDS = 64


def glance(station: "Station", kind: str, name: str) -> list[Any]:
    """Return a "port" or a module's "pictures", and the processor time that it took."""
    began = thread_time()
    found = _port(station, name) if kind == "port" else _pictures(station, name)
    return [found, thread_time() - began]


def thin(array: Array) -> tuple[Array, list[int]]:
    """Return a copy with at most MAX_VALUES values, and the step taken along each axis."""
    steps = [-(-size // MAX_ALONG) or 1 for size in array.shape]
    while (part := np.asarray(array[tuple(slice(None, None, step) for step in steps)])).size > MAX_VALUES:
        steps = [step * 2 if size * 2 > max(part.shape) else step for step, size in zip(steps, part.shape, strict=True)]
    return part.copy(), steps


def _port(station: "Station", name: str) -> dict[str, Any]:
    """An array is the field "". An event is the latest, with the tick that it was sent on."""
    path, _, port = name.rpartition(".")
    cell, tick = station.cells[path], station.context.tick
    line = cell.lines.get(port)
    value: Any
    if isinstance(line, EventLine):
        tick, value = next(reversed(line.sent.items()), (tick, None))
    elif isinstance(line, SignalLine):
        value = line.now
    else:
        value = cell.values.get(cell.key(port))
    fields = {} if value is None else value if isinstance(value, dict) else {"": value}
    shown = itertools.islice(fields.items(), MAX_FIELDS)
    return {"tick": tick, "fields": {key: [array.shape, *thin(array)] for key, array in shown}}


def _pictures(station: "Station", path: str) -> Any:
    """Return False if the module has no hook, None if it is busy, an error's text, or a list of pictures."""
    if type(station.cells[path].module).picture is Module.picture:
        return False
    drawn = inspection.pictures(station, [path]).get(path)
    for kind, fields in drawn if isinstance(drawn, list) else ():
        key = {"Image": "values", "Curve": "y"}.get(kind)
        if isinstance(fields.get(key), np.ndarray):
            fields[key], fields["steps"] = thin(fields[key])
    return drawn
