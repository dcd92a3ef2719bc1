"""The station's side of `set` and `swap`."""

from typing import TYPE_CHECKING, Any

from flowhand.errors import FlowhandError, InputError, RunError
from flowhand.module import Context
from flowhand.runtime.cell import FOREIGN, Cell
from flowhand.runtime.recipe import Recipe, construct, interface_data, shown

if TYPE_CHECKING:
    from flowhand.runtime.station import Station


def set_parameter(station: "Station", recipe: Recipe, name: str) -> list[Any]:
    """Give one parameter its value in `recipe`. Return that value, and whether the module can now finish."""
    cell = station.cells[recipe["path"]]
    context = Context(tick_duration=station.context.tick_duration, confined=station.context.confined)
    trial = construct(type(cell.module), recipe, context, station.confinement)
    if not cell.has_ports_of(trial):
        raise InputError(f"{cell.path}.{name}: that value would change the module's ports or their shapes")
    with station.hook(cell, "settle"):
        cell.settle()
    cell.module.__dict__[name], cell.recipe = getattr(trial, name), recipe
    return [shown(getattr(trial, name)), bool(trial.can_finish)]


def stage(station: "Station", recipe: Recipe) -> dict[str, Any]:
    station.candidate = station.new_cell(recipe, station.cells[recipe["path"]].number)
    return interface_data(station.candidate.module)


def prepare_candidate(station: "Station", wiring: list[Any]) -> None:
    cell = _candidate(station)
    station.bind_cell(cell, wiring, apart=True)
    try:
        cell.module.prepare()
    except (Exception, SystemExit) as error:
        raise cell.failure(error, "prepare") from None


def commit(station: "Station", stream: bool) -> dict[str, Any]:
    """Stop the old module and start the candidate. If that fails, return why, with the old module running again."""
    new, station.candidate = _candidate(station), None
    old = station.cells[new.path]
    try:
        saved = station.capture(old)
        with station.hook(new, "load_state"):
            kept, dropped = new.restore(saved, stream=stream)
    except FlowhandError as error:
        return {"error": str(error)}
    restored = {name: getattr(new.module, name) for name in kept if name != FOREIGN}
    try:
        with station.hook(old, "stop"):
            old.stop()
        station.start_cell(new)
        with station.hook(new, "start"):
            reset = new.reset_by_start(saved, restored)
    except FlowhandError as error:
        return {"error": _roll_back(station, old, new, saved, str(error))}
    new.first_tick = station.context.tick
    if old.background and new.background:
        new.background.cues = old.background.cues
    station.install(new)
    dropped = [f"state {name}" for name in dropped] + [f"state {name} (set anew by start())" for name in reset]
    dropped += [f"attribute {name} (not State)" for name in old.undeclared_changes(new)]
    kept = [f"state {name}" for name in kept if name not in reset]
    return {"kept": kept, "dropped": dropped, "finished": new.module._finished, "question": new.module._question}


def _roll_back(station: "Station", old: Cell, new: Cell, saved: dict[str, Any], reason: str) -> str:
    try:
        with station.hook(new, "stop"):
            new.stop()
    except FlowhandError as error:
        reason += f"\n{error}"
    try:
        with station.hook(old, "load_state"):
            old.restore(saved)
        station.start_cell(old)
    except FlowhandError as error:
        raise RunError(f"{reason}\nThe old module could not be started again:\n{error}") from None
    return reason


def _candidate(station: "Station") -> Cell:
    if station.candidate is None:
        raise RunError("no replacement has been made")
    return station.candidate


COMMANDS = (set_parameter, stage, prepare_candidate, commit)
