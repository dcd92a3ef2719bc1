"""The launcher's side of the live view. A paced run is looked at in the time left between one tick and the next."""

import math
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from time import perf_counter, thread_time
from typing import TYPE_CHECKING, Any, TypeVar

from flowhand.graph.elements import plain
from flowhand.graph.plan import Attribute
from flowhand.runtime.engine import Engine
from flowhand.runtime.turns import Busy

if TYPE_CHECKING:
    from flowhand.runtime.run import Run

T = TypeVar("T")
MARGIN = 0.001  # seconds of slack left unused, for messages between processes and for sending the reply
ROOMY = 0.05  # with this much slack, a paced run may be woken at once
PATIENCE = 0.5
MAX_ENTRIES = 500
MAX_ENTRY_LENGTH = 4000


def look(run: "Run", items: list[list[Any]], after: int) -> dict[str, Any]:
    """Return the tick, the log after entry number `after`, and as many of the items as there is time for.

    An item is [kind, name, the seconds that it is expected to take, whether it is overdue], where kind is "status",
    "port" or "pictures". It comes back as [kind, name, what was seen, the seconds that it took].
    """
    engine = run.engine

    def work() -> dict[str, Any]:
        began, seen = perf_counter(), []
        behind, margin = _slack(engine) <= 0, min(MARGIN, engine.flat.tick_duration / 5)
        for kind, name, expected, overdue in items:
            # A run that cannot keep its pace has no slack to wait for, and its page must not stay blank.
            needed = (1.0 if overdue else 1.5) * expected + margin
            if needed < _slack(engine) or (overdue and (behind or kind != "pictures")):
                seen.append([kind, name, *_glance(run, kind, name)])
        return {"seen": seen, "seconds": perf_counter() - began}

    try:
        found = _after_tick(engine, work)
    except Busy:
        found = {"seen": [["status", "", run.status(), 0.0]], "seconds": 0.0}
    return found | news(run, after)


def news(run: "Run", after: int) -> dict[str, Any]:
    entries = run.journal.recent(after)[-MAX_ENTRIES:]
    log = [[entry.number, entry.tick, entry.level, str(entry)[:MAX_ENTRY_LENGTH]] for entry in entries]
    # Every swap makes a new interface, so this tells a watcher when to ask for the graph again.
    revision = hash(tuple(map(id, list(run.engine.assembly.interfaces.values()))))
    return {"tick": run.tick, "log": log, "revision": revision}


def graph(run: "Run") -> dict[str, Any]:
    """Return what another process needs to wire the graph as it now is, and to try other classes in it."""
    engine = run.engine
    specs, infos, interfaces = engine.assembly.specs, engine.assembly.infos, engine.assembly.interfaces
    modules = {}
    for path, spec in specs.items():
        place, interface = engine.crew.place_of[path], interfaces[path]
        modules[path] = {
            "class": infos[path],
            "reference": plain(spec.class_ref.value),
            "process": place.name,
            "host": place.host,
            "sole": len(place.paths) == 1,
            "own": _attributes(spec.own),
            "inherited": _attributes(spec.inherited),
            "inputs": {name: vars(port) for name, port in interface.inputs.items()},
            "outputs": {name: vars(port) for name, port in interface.outputs.items()},
            "can_finish": interface.can_finish,
        }
    return {"document": engine.flat.document, "modules": modules}


def _attributes(attributes: Mapping[str, Attribute]) -> dict[str, Any]:
    return {name: [plain(given.value), given.folder, given.where] for name, given in attributes.items()}


def _glance(run: "Run", kind: str, name: str) -> list[Any]:
    engine = run.engine
    if kind == "status":
        began = thread_time()
        return [run.status(), thread_time() - began]
    path = engine.assembly.module(name.rpartition(".")[0] if kind == "port" else name)
    interface = engine.assembly.interfaces[path]
    if kind == "port" and name.rpartition(".")[2] not in interface.inputs | interface.outputs:
        return [None, 0.0]  # swapped away since the watcher last asked for the graph
    found: list[Any] = engine.crew.place_of[path].call("glance", kind, name)
    return found


def _slack(engine: Engine) -> float:
    ticking = engine.tick < min(engine.limit, engine.driving)
    return engine.pacer.slack() if engine.pacer and ticking else math.inf


def _after_tick(engine: Engine, work: Callable[[], T]) -> T:
    """Like `between_ticks`, but without waking a paced run that is just about to tick."""
    if _slack(engine) < ROOMY:
        future: Future[T] = Future()
        engine.turns.queue.append((lambda: engine.between_ticks(work), future))
        wait([future], PATIENCE)
        if not future.cancel():
            return future.result()
    return engine.between_ticks(work, PATIENCE)
