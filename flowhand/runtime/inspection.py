"""Looking into a station without changing it: ports, status, pictures, and the tap that feeds a recording."""

import dataclasses
from typing import TYPE_CHECKING, Any

import msgpack
import numpy as np

from flowhand.arrays import Array, Event
from flowhand.errors import FlowhandError
from flowhand.runtime.lines import SignalLine
from flowhand.runtime.recipe import shown

if TYPE_CHECKING:
    from flowhand.runtime.station import Station


def read(station: "Station", ports: list[list[str]], latest: bool) -> list[Any]:
    return [station.cells[path].read(port, None if latest else station.context.tick) for path, port in ports]


def status(station: "Station") -> dict[str, Any]:
    return {
        path: {
            "seconds": cell.seconds,
            "ticks": station.context.tick - cell.first_tick,
            "working": bool(cell.background and cell.background.working),
            "values": {name: shown(getattr(cell.module, name)) for name in cell.module.parameters()},
        }
        for path, cell in station.cells.items()
    }


def pictures(station: "Station", paths: list[str]) -> dict[str, Any]:
    """Return each module's pictures as [kind, fields], or the text of its error. A busy module is left out."""
    drawn: dict[str, Any] = {}
    for cell in (station.cells[path] for path in paths):
        if cell.background and cell.background.working:
            continue
        try:
            with station.hook(cell, "picture"):
                drawn[cell.path] = [[type(item).__name__, _fields(item)] for item in cell.module.picture()]
        except FlowhandError as error:
            drawn[cell.path] = str(error)
    return drawn


def _fields(picture: Any) -> dict[str, Any]:
    values = {field.name: getattr(picture, field.name) for field in dataclasses.fields(picture)}
    return {name: _copied(value) for name, value in values.items()}


def _copied(value: Any) -> Any:
    if value is None or type(value) in (str, int, bool):
        return value
    array = np.array(value)
    if array.dtype.kind not in "biufU":
        raise TypeError(f"a picture holds numbers and text, got {value!r:.60}")
    return array.tolist() if array.dtype.kind == "U" or not array.ndim else array


class Tap:
    """After each tick, notes every event and every signal that has changed, packed as the recording stores it."""

    def __init__(self, station: "Station") -> None:
        self._station = station
        self._last: dict[str, bytes] = {}
        self._pack = msgpack.Packer().pack

    def note(self, tick: int) -> None:
        changed = {}
        for path, cell in self._station.cells.items():
            for port, line in cell.lines.items():
                name = f"{path}.{port}"
                if isinstance(line, SignalLine):
                    if (data := line.now.tobytes()) != self._last.get(name):
                        self._last[name] = data
                        changed[name] = self._pack({"tick": tick, **_array_record(line.now)})
                elif (event := line.sent.get(tick)) is not None:
                    changed[name] = self._pack({"tick": tick, **_event_record(event)})
        if changed:
            self._station.notices.append(["ports", "", tick, changed])
            self._station.on_notice()


def _array_record(array: Array) -> dict[str, Any]:
    return {"dtype": array.dtype.str, "shape": array.shape, "data": array.tobytes()}


def _event_record(event: Event) -> dict[str, Any]:
    if isinstance(event, dict):
        return {"fields": {key: _array_record(array) for key, array in event.items()}}
    return _array_record(event)


def recorded_value(record: dict[str, Any]) -> Event:
    if "fields" in record:
        return {key: _recorded_array(field) for key, field in record["fields"].items()}
    return _recorded_array(record)


def _recorded_array(record: dict[str, Any]) -> Array:
    return np.frombuffer(record["data"], record["dtype"]).reshape(record["shape"])
