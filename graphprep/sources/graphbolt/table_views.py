"""Tables cut from others, or put together from them."""

import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from graphprep.runtime.chunks import rows_in, spans
from graphprep.runtime.dtypes import Array, DType
from graphprep.runtime.errors import InputError
from graphprep.runtime.spill import SpillPartitions
from graphprep.sources.io.table import Chunk, ChunkOptions, Cursor, Table, View, first_true

# The number of chunks in a window of scattered rows. Larger ones mean fewer, longer appends.
_WINDOW_CHUNKS = 4


class RowSlice(View):
    """Rows `start` to `stop`, or one column of them, regrouped into rows of `row_shape`."""

    def __init__(
        self,
        table: Table,
        start: int = 0,
        stop: int | None = None,
        *,
        column: int | None = None,
        row_shape: tuple[int, ...] | None = None,
    ) -> None:
        super().__init__(table)
        self._start, self._stop = start, (table.rows or 0) if stop is None else stop
        self._column, taken = column, table.row_shape if column is None else ()
        self.row_shape = taken if row_shape is None else row_shape
        self._group = max(math.prod(self.row_shape) // max(math.prod(taken), 1), 1)
        self.rows = (self._stop - start) // self._group

    def _chunks(self, options: ChunkOptions) -> Iterator[Chunk]:
        done, held = 0, None
        # To the end, where the CRC is checked and the digest set.
        for chunk in self.tables[0].chunks(options):
            low, high = (max(row - chunk.first_row, 0) for row in (self._start, self._stop))
            if low < min(high, chunk.rows):
                rows = chunk.decode()[low:high]
                rows = rows if self._column is None else rows[:, self._column]
                rows = rows if held is None else np.concatenate([held, rows])
                count, rest = divmod(len(rows), self._group)
                held = rows[-rest:] if rest else None
                if count:
                    yield Chunk.of(done, rows[: len(rows) - rest].reshape(count, *self.row_shape))
                done += count


class Mapped(View):
    """Each chunk of a table, passed through a function. A cluster must be able to pickle that."""

    def __init__(self, table: Table, function: Callable[[Array], Array]) -> None:
        super().__init__(table)
        self._function = function

    def _chunks(self, options: ChunkOptions) -> Iterator[Chunk]:
        for chunk in self.tables[0].chunks(options):
            yield Chunk.of(chunk.first_row, self._function(chunk.decode()))


class Scattered(View):
    """A column from values in any order. Rows that get none hold NaN, or -1 among integers.

    Records go through one scratch file for each window of rows, so no budget is too small.
    """

    def __init__(
        self, pairs: Sequence[tuple[Table, Table]], rows: int, what: str, dtype: DType
    ) -> None:
        """`pairs` are (checked rows, their values). Values whose row is -1 are passed over."""
        super().__init__(*(table for ids, values in pairs for table in (values, ids)))
        self._pairs, self.rows, self._what, self.dtype = pairs, rows, what, dtype
        self._length = rows
        self._record = np.dtype([("row", np.int64), ("value", dtype, self.row_shape)])

    def _chunks(self, options: ChunkOptions) -> Iterator[Chunk]:
        step = rows_in(options.chunk_bytes, self._record.itemsize)
        window = step * _WINDOW_CHUNKS
        with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
            files = SpillPartitions(Path(folder, "window"), self._record)
            for records in self._records(options):
                files.add(records["row"] // window, records)
            for number, (first, stop) in enumerate(spans(0, self._length, window)):
                values = self._window(files.take(number, step), first, stop - first)
                for start in range(0, len(values), step):
                    yield Chunk.of(first + start, values[start : start + step])

    def _records(self, options: ChunkOptions) -> Iterator[Array]:
        for ids, values in self._pairs:
            rows = Cursor(ids, options)
            for chunk in values.chunks(options):
                records = np.empty(chunk.rows, self._record)
                records["row"] = rows.take(chunk.rows).ravel()
                records["value"] = chunk.decode().reshape(chunk.rows, *self.row_shape)
                yield records[records["row"] >= 0]
            rows.finish()

    def _window(self, chunks: Iterator[Array], first: int, count: int) -> Array:
        dtype = self._record["value"].base
        values = np.full((count, *self.row_shape), {"f": np.nan, "i": -1}.get(dtype.kind, 0), dtype)
        filled = np.zeros(count, bool)
        for records in chunks:
            rows, given = records["row"] - first, records["value"]
            fresh = ~filled[rows]
            values[rows[fresh]], filled[rows] = given[fresh], True
            if not (same := np.isclose(values[rows], given, 0, 0, equal_nan=True)).all():
                row = first + rows[first_true(~same)[0]]
                raise InputError(f"{self._what} {row} has two different values", file=self.name)
        return values
