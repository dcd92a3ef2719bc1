"""Work out from a table's first lines how it is laid out: its delimiter, its header and where its data starts."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import flowhand as fh
from flowhand.modules.files.cells import is_missing, is_number

DELIMITERS = ("\t", ";", ",", "|", " ")
_SPREADSHEET_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]|#{4,8}")
Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Layout:
    delimiter: str
    width: int
    names: list[str] | None
    """The header's cells, or None if there is no header."""
    first_line: int
    """Data rows are those from this line on."""


def split_rows(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Iterator[Row]:
    """Yield the line number and cells of each row that is not blank. A space as delimiter means any run of blanks."""
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if cells and (cells[0].strip() or "".join(cells).strip()):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise fh.InputError(f"row {line}: {error}; is a quotation mark left open?") from None


def is_comment(cells: Sequence[str], delimiter: str) -> bool:
    """A row that starts with # is a comment, unless it fills its columns as an object named #1 would."""
    if not cells[0].startswith("#") or _SPREADSHEET_ERROR.fullmatch(cells[0]):
        return False
    return (delimiter == " " and cells[0] == "#") or not any(is_number(cell.strip()) for cell in cells)


def find_layout(lines: Sequence[str], delimiter: str | None, header: bool | None, expect: Collection[str]) -> Layout:
    """Return the layout of the table whose first `lines` these are. `expect` holds names that mark the header."""
    expected = {name.lower() for name in expect}
    text = "".join(lines)
    marks = [delimiter] if delimiter else [mark for mark in DELIMITERS if mark in text or mark == ","]
    tried = {mark: _head(lines, mark) for mark in marks}
    chosen = max(tried, key=lambda mark: _fit(tried[mark], mark, expected))
    if not (rows := tried[chosen]):
        raise fh.InputError("it is empty")
    width = _usual_width(rows)
    numeric = _numeric_columns(rows, width)
    start = _first_data_row(rows, width, numeric, expected)
    above = [(line, _as_header(cells, width)) for line, cells in rows[: start or int(bool(header))]]
    if header is None and start < len(rows) and not any(len(cells) == width for _, cells in above):
        _refuse_ambiguous(rows, start, chosen, guessed=delimiter is None)
    if header is not False and above:
        line, names = max(above, key=lambda row: (_has(row[1], expected), _filled(row[1]) / max(width, len(row[1]))))
        if len(names) == width - 1 and len(rows) > start + 1 and _counts(["0", *(row[1][0] for row in rows[start:])]):
            names = ["", *names]  # R gives its row numbers no heading
        fills = _filled(names) > min(width, max(_filled(cells) for _, cells in rows)) / 2
        # Any title splits into words at its blanks, so there only one of the right width is a header.
        looks_right = (fills or all(names[1:])) if len(names) == width else (fills and chosen != " ")
        if header or _has(names, expected) or (looks_right and (numeric or not expected or len(rows) == 1)):
            return Layout(chosen, len(names), names, line + 1)
    # With no header, only a line that could not be a damaged row of data passes as a title.
    titles = itertools.takewhile(lambda row: _is_title(row[1], width, chosen), rows[:start] if numeric else [])
    return Layout(chosen, width, None, max((line for line, _ in titles), default=0) + 1)


def _head(lines: Sequence[str], delimiter: str) -> list[Row]:
    return [(line, [cell.strip() for cell in cells]) for line, cells in split_rows(lines, delimiter)]


def _usual_width(rows: Sequence[Row]) -> int:
    """Return the commonest number of cells in a row, where a tie goes to the lower rows: titles are on top."""
    body = [cells for _, cells in rows if not cells[0].startswith("#")] or [cells for _, cells in rows]
    numbered = [cells for cells in body if any(map(is_number, cells))]
    return Counter(len(cells) for cells in reversed(numbered or body)).most_common(1)[0][0]


def _fit(rows: Sequence[Row], delimiter: str, expected: set[str]) -> tuple[bool, float]:
    """Score a delimiter: the right one gives rows of one width, and leaves the numbers whole."""
    if not rows:
        return False, -1
    width = _usual_width(rows)
    even = [cells for _, cells in rows if len(cells) == width]
    named = any(_has(_as_header(cells, width), expected) for cells in even[:20])
    numbers = sum(is_number(cell) for cells in even[-8:] for cell in cells) / (len(even[-8:]) * width)
    if width == 1:
        # One column is the last resort, and is read with commas, the delimiter least likely to lie in its text.
        return named, 0.1 * (delimiter == ",")
    if delimiter != " ":
        return named, len(even) / len(rows) + numbers
    # Blanks also split a name such as "cylinder 58" into one more number, so they must win clearly.
    return named, len(even) / len(rows) + numbers - 0.25 if numbers or named else 0


def _numeric_columns(rows: Sequence[Row], width: int) -> list[int]:
    even = [cells for _, cells in rows if len(cells) == width][-20:]
    return [
        index
        for index, column in enumerate(zip(*even, strict=True))
        if (count := sum(map(is_number, column))) and count >= sum(not is_missing(cell) for cell in column) / 3
    ]


def _first_data_row(rows: Sequence[Row], width: int, numeric: Sequence[int], expected: set[str]) -> int:
    # Above a full row of names, a short row such as "Rate,100" is part of the title.
    full = next((index for index, (_, cells) in enumerate(rows) if _filled(cells) == len(cells) == width), 0)
    first = 0 if _is_data(rows[full][1], numeric, expected) else full
    return next((index for index in range(first, len(rows)) if _is_data(rows[index][1], numeric, expected)), len(rows))


def _is_data(cells: Sequence[str], numeric: Sequence[int], expected: set[str]) -> bool:
    values = [cells[index] for index in numeric if index < len(cells) and cells[index]]
    if _has(cells, expected) or cells[0] == "#" or cells[0].startswith("# ") or (not cells[0] and _counts(cells[1:])):
        return False
    return bool(values) and sum(is_number(cell) or is_missing(cell) for cell in values) >= len(numeric) / 2


def _as_header(cells: list[str], width: int) -> list[str]:
    """Return a row as it would name `width` columns, allowing for the habits of numpy and Ikaros."""
    if cells[0] == "#" and len(cells) > width:
        cells = cells[1:]
    elif cells[0].startswith("# "):
        cells = [cells[0][2:], *cells[1:]]
    if len(cells) >= width:
        return cells
    spans = [re.fullmatch(r"(.+)/([1-9]\d{0,4})", cell) for cell in cells]
    if sum(int(span[2]) if span else 1 for span in spans) == width:
        return [
            name
            for cell, span in zip(cells, spans, strict=True)
            for name in ([f"{span[1]}:{index}" for index in range(int(span[2]))] if span else [cell])
        ]
    return cells


def _refuse_ambiguous(rows: Sequence[Row], start: int, delimiter: str, *, guessed: bool) -> None:
    line, first = rows[start]
    rest = [cells for _, cells in rows[start + 1 :]]
    if first[0] == "0" and len(first) > 2 and _counts(first) and rest and not any(map(str.isdecimal, rest[0])):
        raise fh.InputError(
            f"row {line} ({delimiter.join(first[:3])}...) may be column names or data; set header to true or false"
        )
    pairs = all(len(cells) == 2 and re.fullmatch(r"-?\d+,\d+", ",".join(cells)) for cells in (first, *rest))
    if guessed and delimiter == "," and start and len(rows[start - 1][1]) == 1 and pairs:
        raise fh.InputError(
            f"row {line} ({','.join(first)}) may be two numbers, or one with a decimal comma; "
            "name every column, or set delimiter to , or ;"
        )


def _is_title(cells: Sequence[str], width: int, delimiter: str) -> bool:
    wordy = not any(map(is_number, cells)) and (len(cells) != width or _filled(cells) <= width / 2)
    return wordy or is_comment(cells, delimiter)


def _counts(cells: Sequence[str]) -> bool:
    return len(cells) > 1 and all(cell == str(index) for index, cell in enumerate(cells))


def _has(cells: Sequence[str], expected: set[str]) -> bool:
    return any(cell.lower() in expected for cell in cells)


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))
