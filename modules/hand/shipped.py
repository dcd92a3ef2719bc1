"""The data files that come with flowhand, which a parameter can name in place of a path."""

from pathlib import Path

import flowhand as fh


def shipped(folder: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted((Path(__file__).parent / folder).glob("*.*"))}


def resolve(source: "str | Path | fh.Data", folder: str) -> fh.Data:
    """Return a DataParam's value with the content of the shipped file that it names, if it names no other file."""
    data: fh.Data = fh.DataParam().parse(source)
    if data.content is None and (path := shipped(folder).get(data.name)):
        return fh.Data(data.name, path.read_bytes())
    return data
