"""Plain tables that pipe well and need no slow import."""

from collections.abc import Iterable, Sequence

from flowhand.cli.text import printable


def columns(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return aligned, indented lines. A column with nothing in it is left out."""
    table = [list(header), *([printable(cell) for cell in row] for row in rows)]
    kept = [(max(map(len, column)), column) for column in zip(*table, strict=True) if any(column[1:])]
    lines = zip(*([cell.ljust(width) for cell in column] for width, column in kept), strict=True)
    return "\n".join(f"  {'  '.join(line)}".rstrip() for line in lines)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"
