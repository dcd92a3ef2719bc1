"""Options that several commands share."""

from collections.abc import Sequence

import click


def pairs(_context: click.Context, parameter: click.Parameter, texts: Sequence[str]) -> dict[str, str]:
    """Read repeated NAME=VALUE arguments."""
    for text in texts:
        if "=" not in text.strip()[1:]:
            raise click.BadParameter(f"write {parameter.metavar}, got {text!r}")
    return {name.strip(): value for name, _, value in (text.partition("=") for text in texts)}


settings = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="PATH.PARAM=VALUE",
    callback=pairs,
    help="Set a module's parameter, or with NAME=VALUE an attribute of the top group.",
)
