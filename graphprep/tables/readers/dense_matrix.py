"""Dense adjacency matrices. The entry in row i and column j is an edge from i to j."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from graphprep.recipe.table_specs import ReadOptions
from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import InputError
from graphprep.runtime.wording import excerpt
from graphprep.sources.io.npy_table import NpyTable
from graphprep.sources.io.table import Chunk, ChunkOptions
from graphprep.tables.arrow import Values, texts, to_arrow
from graphprep.tables.readers.dialect import Dialect, ParsedRow
from graphprep.tables.readers.line_blocks import LineBlock, first_rows, line_blocks
from graphprep.tables.readers.literals import is_missing
from graphprep.tables.readers.numpy_files import MATRIX_NAMES
from graphprep.tables.readers.rows import RowBatch, Rows, numbered_from

_MEANING = "each entry that is not 0 or missing is an edge from its row to its column"


def _entries(matrix: Array) -> tuple[Array, ...]:
    return np.nonzero((matrix != 0) & ~np.isnan(matrix))


class DenseArrayRows(Rows):
    def __init__(self, path: Path, table: NpyTable) -> None:
        super().__init__([path])
        if len(table.row_shape) != 1:
            raise InputError("expected an array of two dimensions", file=path)
        self._table, self.shape = table, (table.rows or 0, table.row_shape[0])
        self.names = MATRIX_NAMES[:2] if table.dtype == bool else MATRIX_NAMES
        self.sample = first_rows(self)
        self.description = f"dense {table.dtype} matrix of shape {self.shape}; {_MEANING}"

    def batches(self, wanted: Sequence[int], chunk_bytes: int) -> Iterator[Callable[[], RowBatch]]:
        # An entry of one byte may become an edge of more than sixteen.
        chunks = self._table.chunks(ChunkOptions(chunk_bytes // 16))
        return (partial(self._decode, chunk) for chunk in chunks)

    def _decode(self, chunk: Chunk) -> RowBatch:
        matrix, path = chunk.decode(), self.files[0]
        rows, columns = _entries(matrix)
        values = [chunk.first_row + rows, columns]
        if matrix.dtype != bool:
            values.append(matrix[rows, columns])
        done = path.stat().st_size * (chunk.first_row + chunk.rows) // (self._table.rows or 1)
        place = numbered_from(chunk.first_row)
        arrays = dict(enumerate(map(to_arrow, values)))
        return RowBatch(arrays, path, lambda edge: place(int(rows[edge])), done)


@dataclass(frozen=True)
class MatrixLayout:
    # Its `skip_rows` reach to the end of the header.
    options: ReadOptions
    dialect: Dialect
    # The number of entries in a row, after its label.
    width: int
    column_labels: Sequence[str] | None
    has_row_labels: bool

    @property
    def has_only_header(self) -> bool:
        return bool(self.column_labels) and not self.has_row_labels

    def parse(self, block: LineBlock) -> list[ParsedRow]:
        return list(self.dialect.parse([f"{line}\n" for line in block.text.split("\n")]))

    def cells(self, row: ParsedRow) -> list[str]:
        return row.cells[1:] if self.has_row_labels else row.cells

    def numbers(self, cells: Sequence[str]) -> Array:
        """It raises ValueError for a cell that is neither a number nor missing."""
        try:
            return np.array(cells, np.float64)
        except ValueError:
            return np.array([self._respelled(cell) for cell in cells], np.float64)

    def _respelled(self, cell: str) -> str:
        if is_missing(cell):
            return "nan"
        if self.options.decimal == ",":
            return cell.replace(",", ".")
        return {"true": "1", "false": "0"}.get(cell.lower(), cell)


class DenseTextRows(Rows):
    """Labels are the nodes' IDs. Where one side has none, it takes those of the other."""

    names = MATRIX_NAMES
    decimal = "."

    def __init__(self, path: Path, layout: MatrixLayout) -> None:
        super().__init__([path])
        self._layout, blocks = layout, line_blocks(path, layout.options, 2**20)
        labels, height = [], 0
        for block in blocks:
            parsed = layout.parse(block)
            height += len(parsed)
            if layout.has_row_labels:
                labels += [row.cells[0] for row in parsed]
        shape = (height, layout.width)
        rows, columns = tuple(labels), tuple(layout.column_labels or ())
        if height == layout.width:
            rows, columns = rows or columns, columns or rows
        self._labels = [
            texts(own or map(str, range(size)))
            for own, size in zip((rows, columns), shape, strict=True)
        ]
        if rows or columns:
            self.is_bipartite = set(rows) != set(columns)
            sides = self._labels if self.is_bipartite else self._labels[:1]
            self.listed_nodes = [_Labels(path, side) for side in sides]
        else:
            self.shape = shape
        self.sample = first_rows(self)
        labelled = " with labels" if rows or columns else ""
        self.description = f"dense matrix of shape {shape}{labelled}; {_MEANING}"

    def batches(self, wanted: Sequence[int], chunk_bytes: int) -> Iterator[Callable[[], RowBatch]]:
        # Blocks are parsed in order, because each needs the number of rows before it.
        first = 0
        for block in line_blocks(self.files[0], self._layout.options, chunk_bytes // 4):
            if parsed := self._layout.parse(block):
                yield partial(self._decode, block, parsed, first)
                first += len(parsed)

    def _decode(self, block: LineBlock, parsed: Sequence[ParsedRow], first: int) -> RowBatch:
        def place(row: int) -> str:
            return f"line {block.first_line + parsed[row].start:,}"

        layout, matrix = self._layout, np.empty((len(parsed), self._layout.width))
        for at, cells in enumerate(map(layout.cells, parsed)):
            if len(cells) != layout.width:
                cause = f"expected a row of {layout.width:,} entries, not {len(cells):,}"
                raise InputError(cause, file=block.path, place=place(at))
            try:
                matrix[at] = layout.numbers(cells)
            except ValueError as error:
                cause = f"expected a number, not {excerpt(str(error).partition(': ')[2][1:-1])}"
                raise InputError(cause, file=block.path, place=place(at)) from None
        rows, columns = _entries(matrix)
        sources, targets = self._labels
        values = [sources.take(to_arrow(first + rows)), targets.take(to_arrow(columns))]
        # As text, whole weights become integers, as they do in any other table.
        values.append(to_arrow(matrix[rows, columns]).cast("string"))
        arrays = dict(enumerate(values))
        return RowBatch(arrays, block.path, lambda edge: place(rows[edge]), block.bytes_read)


class _Labels(Rows):
    names = ("label",)
    description = "the labels of the matrix"

    def __init__(self, path: Path, labels: Values) -> None:
        super().__init__([path])
        self.sample = [labels]

    def batches(self, wanted: Sequence[int], chunk_bytes: int) -> Iterator[Callable[[], RowBatch]]:
        yield partial(RowBatch, {0: self.sample[0]}, self.files[0], numbered_from(0), 0)
