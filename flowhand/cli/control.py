"""The commands that speak to a live run from another terminal."""

import json
import os
from typing import Any

import click

from flowhand.cli import options
from flowhand.cli.columns import columns, counted
from flowhand.cli.text import printable

_run = click.option("--run", metavar="RUN", help="Which run, if several are alive.")


def _request(run: str | None, command: str, **arguments: Any) -> Any:
    from flowhand.net.control import request

    return request(run, command, **arguments)


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print everything, as JSON.")
@_run
def status(run: str | None, as_json: bool) -> None:
    """Show a live run and its modules."""
    found = _request(run, "status")
    if as_json:
        click.echo(json.dumps(found, indent=2))
        return
    lines = [f"{found['name']}: {found['state']} at tick {found['tick']}, in {found['folder']}"]
    if pacing := found["pacing"]:
        lines.append(f"paced at {1 / found['tick_duration']:g} Hz: {counted(pacing['overruns'], 'overrun')}")
    lines += [
        f"{label} {found[key]}"
        for key, label in (("waiting_for", "waiting for"), ("question", "asking:"))
        if found[key]
    ]
    rows = []
    for path, module in found["modules"].items():
        seconds = module["seconds_per_tick"]
        time = "" if seconds is None else f"{seconds * 1e6:.1f} us" if seconds < 1e-3 else f"{seconds * 1e3:.1f} ms"
        place = module["process"] + (f" on {module['host']}" if module["host"] else "")
        errors = f"{module['errors']}: {module['last_error'].splitlines()[0]}" if module["last_error"] else "0"
        rows.append([path, module["class"], place, time, module["state"], errors])
    click.echo(printable("\n".join(lines)))
    click.echo(columns(["module", "class", "process", "per tick", "state", "errors"], rows))


@click.command()
@_run
def pause(run: str | None) -> None:
    """Pause a live run."""
    click.echo(f"paused after tick {_request(run, 'pause')}")


@click.command()
@click.argument("n", type=click.IntRange(min=0), default=1)
@_run
def step(run: str | None, n: int) -> None:
    """Run N ticks of a live run, then pause it."""
    click.echo(f"at tick {_request(run, 'step', n=n)}")


@click.command()
@_run
def resume(run: str | None) -> None:
    """Let a paused run go on."""
    click.echo(f"going on from tick {_request(run, 'resume')}")


@click.command()
@_run
def stop(run: str | None) -> None:
    """End a live run: save it and write its reports."""
    click.echo(f"stopped after tick {_request(run, 'stop')}")


@click.command()
@_run
def save(run: str | None) -> None:
    """Save a live run's state, for `run --resume`."""
    click.echo(f"saved the state after tick {_request(run, 'save')}")


@click.command()
@_run
def safe(run: str | None) -> None:
    """Pause a live run and make its hand safe."""
    click.echo(f"safe, and paused after tick {_request(run, 'safe')}")


@click.command("set")
@click.argument("settings", metavar="PATH.PARAM=VALUE", nargs=-1, required=True, callback=options.pairs)
@_run
def set_(run: str | None, settings: dict[str, str]) -> None:
    """Change a parameter in a live run."""
    for name, value in settings.items():
        click.echo(printable(f"{name} = {_request(run, 'set', name=name, value=value, folder=os.getcwd())}"))


@click.command()
@click.argument("path")
@click.argument("to", metavar="CLASS")
@click.argument("params", metavar="[PARAM=VALUE]...", nargs=-1, callback=options.pairs)
@_run
def swap(run: str | None, path: str, to: str, params: dict[str, str]) -> None:
    """Replace a module in a live run, or reload its source."""
    click.echo(printable(_request(run, "swap", path=path, to=to, params=params, folder=os.getcwd())))
