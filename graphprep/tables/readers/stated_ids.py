"""The node table that a file implies when it states how many nodes it has."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from graphprep.runtime.chunks import rows_in
from graphprep.tables.arrow import to_arrow
from graphprep.tables.readers.rows import RowBatch, Rows, numbered_from


class StatedIdRows(Rows):
    def __init__(self, stated_in: Sequence[Path], ids: range) -> None:
        super().__init__(stated_in)
        self._ids = ids
        self.description = f"it states the IDs {ids.start:,} to {ids.stop - 1:,}"
        self.sample = [to_arrow(np.array(ids[:1], np.int64))]

    def batches(self, wanted: Sequence[int], chunk_bytes: int) -> Iterator[Callable[[], RowBatch]]:
        step = rows_in(chunk_bytes, 16)
        return (partial(self._batch, at, step) for at in range(0, len(self._ids), step))

    def _batch(self, first_row: int, rows: int) -> RowBatch:
        ids = self._ids[first_row : first_row + rows]
        column = to_arrow(np.arange(ids.start, ids.stop))
        return RowBatch({0: column}, self.files[0], numbered_from(first_row), 0)
