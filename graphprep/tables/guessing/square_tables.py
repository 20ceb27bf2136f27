"""Whether a table of numbers is a dense adjacency matrix, and where its labels are."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np

from graphprep.recipe.table_specs import ReadOptions
from graphprep.runtime.doubts import doubt
from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import InputError
from graphprep.tables.guessing.line_formats import leading_lines
from graphprep.tables.guessing.separators import find_dialect
from graphprep.tables.readers.dense_matrix import DenseTextRows, MatrixLayout
from graphprep.tables.readers.line_blocks import line_blocks
from graphprep.tables.readers.literals import is_missing, is_number
from graphprep.tables.readers.rows import FileFormat, Rows

_ROWS_JUDGED = 64
# A few edges with a few values each can make a square by chance.
_FEWEST_NODES, _WIDEST_EDGE_ROW = 5, 8


def is_surely_adjacency(top: Array) -> bool:
    """`top` holds the first rows of a square matrix."""
    size = top.shape[1]
    return size >= _FEWEST_NODES and (
        _is_binary_or_symmetric(top) or (size > _WIDEST_EDGE_ROW and _is_hollow(top))
    )


def _is_binary_or_symmetric(top: Array) -> bool:
    values = np.nan_to_num(top.astype(np.float64))
    corner = values[:, : len(values)]
    return bool(np.isin(values, (0, 1)).all()) or (len(top) > 2 and np.allclose(corner, corner.T))


def _is_hollow(top: Array) -> bool:
    """Its diagonal is empty, or most of the two columns are that would hold the edges' ends."""
    values = np.nan_to_num(top)
    return not values.diagonal().any() or 2 * np.count_nonzero(values[:, :2]) < values[:, :2].size


def _is_entry(cell: str) -> bool:
    return is_number(cell) or is_missing(cell) or cell.lower() in ("true", "false")


def _layout(path: Path, options: ReadOptions) -> tuple[MatrixLayout, list[list[str]]] | None:
    """The layout if the table is a matrix, and its first rows below the header."""
    lines = [f"{line}\n" for line in leading_lines(path, options)[0]]
    below = msgspec.structs.replace(options, skip_rows=None)
    if not lines:
        return None
    dialect = find_dialect(lines[: 4 * _ROWS_JUDGED], below, path)
    if len(parsed := list(islice(dialect.parse(lines), _ROWS_JUDGED))) < 2:
        return None
    first, *others = (row.cells for row in parsed)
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
    skip = (options.skip_rows or 0) + parsed[0].end
    layout = MatrixLayout(
        msgspec.structs.replace(options, skip_rows=skip), dialect, width, first, False
    )
    if has_labels:
        layout = replace(layout, width=width - 1, column_labels=names, has_row_labels=True)
    return (layout, others) if len(layout.column_labels or ()) == layout.width else None


def _is_square(path: Path, layout: MatrixLayout) -> bool:
    height = 0
    for block in line_blocks(path, layout.options, 2**16):
        height += len(layout.parse(block))
        if height > layout.width:
            break
    return height == layout.width


def _is_matrix(path: Path, options: ReadOptions) -> bool:
    try:
        found = _layout(path, options)
    except InputError:
        return False  # The reader of plain text reports it.
    if found is None:
        return False
    layout, rows = found
    if layout.width < max(len(rows), 3) or len(set(map(len, rows))) > 1:
        return False
    try:
        top = np.stack([layout.numbers(cells[-layout.width :]) for cells in rows])
    except ValueError:
        return False
    are_labels_alike = {cells[0] for cells in rows} <= set(layout.column_labels or ())
    is_sure = (layout.has_row_labels and are_labels_alike) or is_surely_adjacency(top)
    is_possible = _is_binary_or_symmetric(top) or not top.diagonal().any()
    is_possible |= layout.width >= _FEWEST_NODES and _is_hollow(top)
    if not (is_sure or is_possible) or not _is_square(path, layout):
        return False
    if not is_sure:
        doubt(
            "each row is read as an edge, which --format text confirms; but it is as square as an "
            "adjacency matrix, and if it is one, pass --format dense",
            file=path,
        )
    return is_sure


def _open(files: Sequence[Path], options: ReadOptions, _: Sequence[str]) -> Rows:
    if (found := _layout(files[0], options)) is None:
        cause = "expected a matrix of several rows, with as many entries in each as it has columns"
        raise InputError(cause, file=files[0])
    return DenseTextRows(files[0], found[0])


FORMAT = FileFormat("dense matrix", _is_matrix, _open, has_shards=False)
