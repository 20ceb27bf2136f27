"""Whether a table of numbers is a dense adjacency matrix, and where its labels are."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from graphprep.recipe.table_specs import END_NAMES, MATRIX_ENDS, ReadOptions
from graphprep.runtime.doubts import Doubts, collecting
from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import InputError
from graphprep.tables.guessing.line_formats import doubt_rows, has_end_columns, leading_lines
from graphprep.tables.guessing.separators import find_decimal, find_dialect
from graphprep.tables.readers.dense_matrix import DenseTextRows, MatrixLayout
from graphprep.tables.readers.dialect import ParsedRow
from graphprep.tables.readers.line_blocks import line_blocks
from graphprep.tables.readers.literals import is_missing, is_number
from graphprep.tables.readers.rows import FileFormat, Rows

_ROWS_JUDGED = 64
# A few edges with a few values each can make a square by chance.
_FEWEST_NODES, _WIDEST_EDGE_ROW = 5, 8


def is_surely_adjacency(top: Array) -> bool:
    """`top` holds the first rows of a square matrix."""
    top, size = np.nan_to_num(top.astype(np.float64)), top.shape[1]
    if size > _WIDEST_EDGE_ROW and (not top.diagonal().any() or _lacks_ends(top)):
        return True
    return size >= _FEWEST_NODES and _is_binary_or_symmetric(top)


def _is_binary_or_symmetric(top: Array) -> bool:
    corner = top[:, : len(top)]
    return bool(np.isin(top, (0, 1)).all()) or (len(top) > 2 and np.allclose(corner, corner.T))


def _lacks_ends(top: Array) -> bool:
    """The two columns that would hold the ends of edges are mostly 0."""
    return 3 * int(np.count_nonzero(top[:, :2])) < top[:, :2].size


def _is_entry(cell: str) -> bool:
    return is_number(cell) or is_missing(cell) or cell.lower() in ("true", "false")


def _layout(path: Path, options: ReadOptions) -> tuple[MatrixLayout, list[list[str]]] | None:
    """The layout if the table is a matrix, and its first rows below the header."""
    lines = [f"{line}\n" for line in leading_lines(path, options)[0]]
    unskipped = msgspec.structs.replace(options, skip_rows=None)
    if not lines:
        return None
    dialect = find_dialect(lines[: 4 * _ROWS_JUDGED], unskipped, path)
    if len(parsed := list(islice(dialect.parse(lines), _ROWS_JUDGED))) < 2:
        return None
    first, *others = (row.cells for row in parsed)
    if len(others[0]) > 2 and first in ([size := str(len(others[0]))], [size, size]):
        # A line with the size stands above the matrix.
        return _layout(path, _below(parsed[0], options))
    decimal = options.decimal or find_decimal([cells[:_ROWS_JUDGED] for cells in others])
    options = msgspec.structs.replace(options, decimal=decimal)
    width, starts = len(others[0]), [cells[0] for cells in others]
    # The corner above the labels of the rows is empty, or missing as in R, or a word.
    names = first[1:] if len(first) == width else first
    repeats_names = len(set(names)) == len(names) > 2 and starts == names[: len(starts)]
    is_short = len(first) == width - 1
    has_header = options.header
    if has_header is None:
        has_corner = not first[0] and all(starts) and all(names)
        has_words = not all(map(_is_entry, first[1:]))
        # pandas numbers the columns of a frame that has no names.
        is_counter = width > 2 and first == list(map(str, range(width)))
        has_header = is_short or has_corner or has_words or repeats_names or is_counter
    has_labels = not all(map(_is_entry, starts))
    if not has_header:
        entries = width - 1 if has_labels else width
        return MatrixLayout(options, dialect, entries, None, has_labels), [first, *others]
    has_labels = has_labels or is_short or repeats_names or not first[0]
    layout = MatrixLayout(_below(parsed[0], options), dialect, width, first, False)
    if has_labels:
        layout = replace(layout, width=width - 1, column_labels=names, has_row_labels=True)
    return (layout, others) if len(layout.column_labels or ()) == layout.width else None


def _below(row: ParsedRow, options: ReadOptions) -> ReadOptions:
    return msgspec.structs.replace(options, skip_rows=(options.skip_rows or 0) + row.end)


def _is_square(path: Path, layout: MatrixLayout) -> bool:
    height = 0
    for block in line_blocks(path, layout.options, 2**16):
        height += len(layout.parse(block))
        if height > layout.width:
            break
    return height == layout.width


def _first_entries(path: Path, options: ReadOptions) -> tuple[MatrixLayout, Array, set[str]] | None:
    """For three or more columns of numbers: the layout, the first rows, and their first cells."""
    # The reader of plain text reports whatever is wrong or doubtful.
    with suppress(InputError, ValueError), collecting(Doubts(quiet=True)):
        if found := _layout(path, options):
            layout, rows = found
            if layout.width > 2 and len(set(map(len, rows))) == 1:
                top = np.stack([layout.numbers(cells[-layout.width :]) for cells in rows])
                return layout, np.nan_to_num(top), {cells[0] for cells in rows}
    return None


def _is_matrix(path: Path, options: ReadOptions) -> bool:
    if (found := _first_entries(path, options)) is None:
        return False
    layout, top, starts = found
    if any(set(ends) <= set(layout.column_labels or ()) for ends in (END_NAMES, MATRIX_ENDS)):
        return False
    evidence = _evidence(layout, top, starts) if len(top) <= layout.width else None
    if evidence and _is_square(path, layout):
        if evidence == "weak" or options.skip_rows is not None:
            _doubt(path)
            return False
        return not has_end_columns(options)
    # A matrix of two kinds of node has too many zeros, or too few values, where the ends would be.
    has_no_ends = np.isin(top, (0, 1)).all() or (layout.has_row_labels and _lacks_ends(top))
    is_refused = layout.width > _WIDEST_EDGE_ROW and not layout.column_labels
    if len(top) > 3 and has_no_ends and not (layout.has_only_header or is_refused):
        _doubt(path)
    return False


def _evidence(layout: MatrixLayout, top: Array, starts: set[str]) -> Literal["sure", "weak", None]:
    """That the table is an adjacency matrix, if it proves to be square."""
    are_labels_alike = layout.has_row_labels and starts <= set(layout.column_labels or ())
    if are_labels_alike or is_surely_adjacency(top):
        return "sure"
    if layout.has_only_header:
        return None
    if _is_binary_or_symmetric(top) or not top.diagonal().any() or _lacks_ends(top):
        return "weak"
    return None


def _doubt(path: Path) -> None:
    doubt_rows(path, "an adjacency matrix", "dense")


def _open(files: Sequence[Path], options: ReadOptions, _: Sequence[str]) -> Rows:
    if (found := _layout(files[0], options)) is None:
        cause = "expected a matrix of several rows, with as many entries in each as it has columns"
        raise InputError(cause, file=files[0])
    return DenseTextRows(files[0], found[0])


FORMAT = FileFormat("dense matrix", _is_matrix, _open, has_shards=False)
