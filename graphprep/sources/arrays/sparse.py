"""A sparse matrix whose parts are tables, read as edges or as dense rows a chunk at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from graphprep.runtime.chunks import rows_in, spans
from graphprep.runtime.dtypes import Array
from graphprep.sources.checked_ids import Ids
from graphprep.sources.csc_edges import indptr_runs
from graphprep.sources.io.table import Chunk, ChunkOptions, Cursor, Table, View
from graphprep.store.split_keys import IdRange


@dataclass(frozen=True)
class CsrTables:
    name: str
    shape: tuple[int, int]
    data: Table
    indices: Table
    indptr: Table

    def __post_init__(self) -> None:
        self.indices.expect_rows(self.data.rows or 0, self.data.name)
        self.indptr.expect_rows(self.shape[0] + 1, "the number of rows plus one")


class CsrEntries(View):
    """The (row, column) of each stored entry, in the order of the matrix's `data`."""

    def __init__(self, matrix: CsrTables) -> None:
        super().__init__(Ids(matrix.indices, [IdRange("columns", matrix.shape[1])]), matrix.indptr)
        self.dtype, self.row_shape = np.dtype(np.int64), (2,)

    def _chunks(self, options: ChunkOptions) -> Iterator[Chunk]:
        columns, step = Cursor(self.tables[0], options), rows_in(options.chunk_bytes, 16)
        for run in indptr_runs(self.tables[1], self.rows or 0, options, step):
            rows = run.destinations()
            yield Chunk.of(run.start, np.column_stack([rows, columns.take(len(rows))]))
        columns.finish()


class DenseRows(View):
    """Entries that share a place are added up, as scipy does."""

    def __init__(self, matrix: CsrTables) -> None:
        super().__init__(matrix.data, CsrEntries(matrix))
        self.name, self._shape = matrix.name, matrix.shape
        self.rows, self.row_shape = matrix.shape[0], matrix.shape[1:]

    def _chunks(self, options: ChunkOptions) -> Iterator[Chunk]:
        (length, width), entries = self._shape, self._entries(options)
        places, values = np.empty(0, np.int64), np.empty(0, self.dtype)
        for start, stop in spans(0, length, rows_in(options.chunk_bytes, 8 * width)):
            dense = np.zeros((stop - start) * width, self.dtype)
            while True:
                # Rows ascend, so the entries of this chunk come first.
                count = np.count_nonzero(places < stop * width)
                np.add.at(dense, places[:count] - start * width, values[:count])
                places, values = places[count:], values[count:]
                if len(places) or (more := next(entries, None)) is None:
                    break
                places, values = more
            yield Chunk.of(start, dense.reshape(stop - start, width))

    def _entries(self, options: ChunkOptions) -> Iterator[tuple[Array, Array]]:
        values = Cursor(self.tables[0], options)
        for chunk in self.tables[1].chunks(options):
            rows, columns = chunk.decode().T
            yield rows * self._shape[1] + columns, values.take(chunk.rows)
        values.finish()
