"""report.html: one page with no outside files, made of plain blocks, to which several modules may contribute."""

import functools
import hashlib
import math
import numbers
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import flowhand as fh

if TYPE_CHECKING:
    import jinja2

_PART = re.compile(r"<!-- part (\w+) -->.*?<!-- end -->", re.DOTALL)


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    """A paragraph. Like all text on the page, it is shown as written and never read as HTML."""

    text: str


@dataclass(frozen=True)
class Note:
    """A paragraph that the reader must not miss."""

    text: str


@dataclass(frozen=True)
class Mark:
    """A table's cell that is shown as having met its target, or missed it."""

    value: object
    good: bool


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""


@dataclass(frozen=True)
class Picture:
    """An image as a data URI, with its width in pixels. `embed` makes one from a figure."""

    source: str
    caption: str
    width: int


@dataclass(frozen=True)
class Grid:
    """Pictures side by side."""

    pictures: Sequence[Picture]
    columns: int = 2


Block = Heading | Text | Note | Table | Picture | Grid


def format_number(value: object) -> str:
    """Return a table's cell as text: three decimals for a float (or three digits if tiny), and a dash for no value."""
    if isinstance(value, Mark):
        return format_number(value.value)
    if value is None or (isinstance(value, numbers.Real) and math.isnan(value)):
        return "\N{EN DASH}"
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        return f"{value:.3g}" if 0 < abs(float(value)) < 0.001 else f"{value:.3f}"
    return str(value)


def write_report(folder: str | Path, title: str, blocks: Sequence[Block], *, key: str = "") -> Path:
    """Add a titled part to the folder's report.html. It replaces an earlier part of the same `key` (or title)."""
    templates = _templates()
    path = Path(folder) / "report.html"
    # Escaped text holds no "<", so only this function can have written the comments that fence the parts.
    earlier = path.read_text("utf-8", "replace") if path.exists() else ""
    parts = {match[1]: match[0] for match in _PART.finditer(earlier)}
    name = hashlib.sha256((key or title).encode()).hexdigest()[:12]
    parts[name] = templates.get_template("part.html").render(name=name, title=title, blocks=blocks)
    with fh.atomic_write(path) as file:
        page = templates.get_template("page.html").render(title=title if len(parts) == 1 else "Report", parts=parts)
        file.write(page.encode("utf-8", "replace"))
    return path


@functools.cache
def _templates() -> "jinja2.Environment":
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"cell": format_number, "kind": lambda block: type(block).__name__}
    return templates
