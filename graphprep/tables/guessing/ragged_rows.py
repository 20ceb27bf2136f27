"""Text whose lines may not be one edge each: adjacency lists, and IDs with spaces."""

import re
from collections.abc import Sequence
from pathlib import Path

from graphprep.runtime.doubts import doubt
from graphprep.runtime.errors import InputError
from graphprep.runtime.wording import excerpt
from graphprep.tables.readers.dialect import WHITESPACE, Dialect, ParsedRow
from graphprep.tables.readers.literals import is_number
from graphprep.tables.readers.rows import Rows
from graphprep.tables.readers.text import TextRows
from graphprep.tables.readers.text_blocks import MEND_THE_LINE

Cells = Sequence[str]
_SPACES = (WHITESPACE, "\t")
_AS_LISTS = "If each line is a node and then its neighbours, pass --format adjlist."
_MANY_ROWS = 20


def width_remedy(rows: Sequence[Cells], dialect: Dialect) -> str:
    """An adjacency list has one line for each node, and no fractions."""
    has_fractions = any("." in cell and is_number(cell) for row in rows for cell in row)
    if dialect.separator in _SPACES and _start_apart(rows) and not has_fractions:
        return f"{_AS_LISTS} Otherwise mend the line."
    return MEND_THE_LINE


def wrong_width(
    odd: ParsedRow, parsed: Sequence[ParsedRow], width: int, dialect: Dialect, path: Path
) -> InputError:
    """Skipping the line is offered only if it may hold counts, and so no edge would be lost."""
    below = [row.cells for row in parsed[1:]]
    remedy = width_remedy([row.cells for row in parsed], dialect)
    if odd is parsed[0] and _may_be_counts(odd.cells, below):
        skip = f"If it holds counts, which do not match the rows, pass --skip-rows {odd.end}."
        remedy = f"{skip} {remedy}"
    shown = excerpt(dialect.separator.join(odd.cells))
    cause = f"expected {width} {dialect.name} fields, not {len(odd.cells)}: {shown}"
    return InputError(cause, file=path, place=f"line {odd.start + 1:,}", remedy=remedy)


def _may_be_counts(cells: Cells, below: Sequence[Cells]) -> bool:
    numbers = " ".join(cells).split()
    if len(numbers) > 3 or not _are_integers([numbers]) or len(set(map(len, below))) != 1:
        return False
    ids = [int(cell) for row in below for cell in row[:2] if _are_integers([[cell]])]
    return len(numbers) == 1 or int(numbers[0]) >= max(ids, default=0)


def refuse_lists(body: Sequence[ParsedRow], width: int, dialect: Dialect, path: Path) -> None:
    """Otherwise the lines of the usual length would pass for a matrix, or for one column."""
    odd = next((row for row in body if len(row.cells) != width), None)
    if odd and dialect.separator in _SPACES and _are_integers([row.cells for row in body]):
        raise wrong_width(odd, body, width, dialect, path)


def doubt_edge_lines(rows: Rows) -> None:
    """For an edge table whose ends nobody has named."""
    if not isinstance(rows, TextRows) or rows.names or rows.dialect.separator not in _SPACES:
        return
    lines = list(zip(*(column.to_pylist() for column in rows.sample), strict=True))
    if rows.width > 2 and rows.stated_ids is None and _look_like_lists(lines):
        doubt(
            "each line is read as one edge and its values, but could be a node and its "
            "neighbours; pass --src 0 --dst 1 for the first, or --format adjlist for the second",
            file=rows.files[0],
        )
    elif _start_apart(lines) and (cell := _list_syntax(lines)):
        doubt(
            f"{excerpt(cell)} is read as one ID, but each line could be a node and a list of its "
            "neighbours; pass --src 0 --dst 1 if it is an ID, or else save one edge on each line",
            file=rows.files[0],
        )


def doubt_cut_names(rows: Sequence[Cells], path: Path) -> None:
    """For rows that were split at spaces, although nobody asked for that."""
    if name := _cut_name(rows):
        doubt(
            f"it is split at spaces, which would cut an ID such as {excerpt(name)}; pass "
            "--separator whitespace if each word is a field, or else save it with tabs",
            file=path,
        )


def _look_like_lists(rows: Sequence[Cells]) -> bool:
    """Whether the last column has the range and variety of IDs, and no line repeats an ID."""
    if len(rows) < 3 or not _start_apart(rows) or any(len(set(r[1:])) < len(r) - 1 for r in rows):
        return False
    firsts, seconds, lasts = ({row[at] for row in rows} for at in (0, 1, -1))
    if 2 * len(lasts) < len(seconds):
        return False
    if not _are_integers(rows):
        # Head, tail and relation differ in that no relation is a node.
        return not any(map(is_number, lasts)) and lasts <= firsts | seconds
    largest = max(map(int, firsts | seconds))
    # In a sample of a long file, a neighbour may well lie beyond the other IDs.
    return max(map(int, lasts)) <= (4 * largest if len(rows) >= _MANY_ROWS else largest)


def _list_syntax(rows: Sequence[Cells]) -> str | None:
    """A cell that marks a list, as in `0: 1 2` and `0 1,2`."""
    patterns = (r"\d+:", r"\[?\d+([,; ]+\d+)+\]?")
    cells = (pair for row in rows for pair in zip(patterns, row, strict=False))
    return next((cell for pattern, cell in cells if re.fullmatch(pattern, cell)), None)


def _cut_name(rows: Sequence[Cells]) -> str | None:
    """Two words that stand together both at the start of a line and after the first two."""
    starts = {tuple(row[:2]) for row in rows if not any(map(is_number, row[:2]))}
    return next((" ".join(row[2:4]) for row in rows if tuple(row[2:4]) in starts), None)


def _start_apart(rows: Sequence[Cells]) -> bool:
    return len({row[0] for row in rows}) == len(rows)


def _are_integers(rows: Sequence[Cells]) -> bool:
    return all(cell.isdecimal() and len(cell) < 19 for row in rows for cell in row)
