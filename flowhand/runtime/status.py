"""A run's status as JSON data."""

import contextlib
import threading
from typing import Any

from flowhand.errors import FlowhandError
from flowhand.runtime.engine import Engine
from flowhand.runtime.places import Linked, Remote


def status(engine: Engine, name: str) -> dict[str, Any]:
    """A run that is stuck in a tick still answers, with the last figures that it gave and the module that it is in."""

    def refresh() -> None:
        if not engine.outcome:
            engine.last_status.update(engine.crew.merged("status"))

    def refresh_and_release() -> None:
        with contextlib.suppress(FlowhandError):
            engine.between_ticks(refresh, after_end=True)
        engine.status_lock.release()

    if fresh := engine.turns.server == threading.get_ident():
        refresh()
    else:  # in a thread, since asking a host waits for as long as its link is down
        if engine.status_lock.acquire(blocking=False):
            threading.Thread(target=refresh_and_release, daemon=True).start()
        if fresh := engine.status_lock.acquire(timeout=0.5):
            engine.status_lock.release()
    paused = engine.tick >= engine.limit
    return {
        "name": name,
        "graph": engine.flat.name,
        "state": engine.outcome or ("paused" if paused else "running" if engine.driving else "idle"),
        "tick": engine.tick,
        "tick_duration": engine.flat.tick_duration,
        "seed": engine.origin.seed,
        "folder": str(engine.folder),
        "saved_tick": engine.saver.tick if engine.saver else None,
        "pacing": engine.pacer.status() if engine.pacer else None,
        "waiting_for": None if fresh else _waiting_for(engine),
        "question": next(iter(engine.questions.copy().values()), None),
        "error": str(engine.error) if engine.error else None,
        "modules": {path: _module(engine, path) for path in engine.assembly.specs},
    }


def _module(engine: Engine, path: str) -> dict[str, Any]:
    place, measured = engine.crew.place_of[path], engine.last_status.get(path, {})
    return {
        "class": engine.assembly.infos[path]["name"],
        "process": place.name,
        "host": place.host,
        "pid": place.pid,
        "state": "finished" if path in engine.finished_paths else "working" if measured.get("working") else "ticking",
        "seconds_per_tick": measured["seconds"] / measured["ticks"] if measured.get("ticks") else None,
        "parameters": measured.get("values", {}),
        "progress": engine.journal.progress.get(path),
        "errors": engine.journal.error_counts.get(path, 0),
        "last_error": engine.journal.last_errors.get(path),
    }


def _waiting_for(engine: Engine) -> str | None:
    if cell := engine.crew.station.running():
        return cell.path
    busy: list[Linked] = [place for place in engine.crew.linked if place.busy]
    down = [f"the link to {place.host}" for place in busy if isinstance(place, Remote) and not place.host_link.up]
    return down[0] if down else busy[0].suspects() if busy else None
