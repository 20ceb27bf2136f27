"""Distinct pairs of a stream, within the budget.

This is how `--raw` predicts `--dedup`. It partitions by hash and uses hash tables where the builder
partitions by range and sorts, so the two share no code and are unlikely to share a mistake.
"""

import math
from collections.abc import Iterator

import numpy as np

from graphprep.runtime.chunks import rows_in, spans
from graphprep.runtime.context import Context
from graphprep.runtime.disk import require_free_space
from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import LimitError
from graphprep.runtime.spill import SpillPartitions
from graphprep.validation.fingerprint import keep_lowest, partition_of

_MAX_PARTITIONS = 2**16

# Records, and the partition of each.
Partitioned = tuple[Array, Array]


class DistinctPairs:
    """Takes (n, 2) pairs, or (n, 3) with a rank of which the lowest is kept."""

    def __init__(self, most_records: int, width: int, largest: int, context: Context) -> None:
        self._context, self._width = context, width
        self._dtype = np.dtype(np.uint32 if largest < 2**32 else np.int64)
        self._record_bytes = width * self._dtype.itemsize
        budget = context.budget
        # A table is half empty, and each thread has one.
        fitting = rows_in(budget.spare_bytes // budget.threads, 2 * (self._record_bytes + 1))
        self._partitions = max(math.ceil(most_records / fitting), budget.threads)
        if self._partitions > _MAX_PARTITIONS:
            raise LimitError("too many edges to compare in this budget", remedy="Raise --memory.")
        # Partitions have about equal numbers of distinct pairs, however often each repeats.
        self._slots = 2 * (most_records // self._partitions) + 64
        self._files = SpillPartitions(context.scratch / "pairs", self._dtype, (width,))
        remedy = "--scratch chooses another place for validation's temporary files."
        require_free_space(context.scratch, most_records * self._record_bytes, remedy=remedy)
        # Each flush opens every partition's file, so it waits for many chunks. Sorting a record
        # takes two copies, an index and its partition's number.
        self._room = rows_in(budget.spare_bytes, 3 * self._record_bytes + 20)
        self._waiting: list[Partitioned] = []
        self._waiting_records = 0

    def partitioned(self, records: Array) -> Partitioned:
        """Any thread may call this; one thread passes the result to `add`."""
        records = records.astype(self._dtype, "C")
        return records, partition_of(records, self._partitions)

    def add(self, partitioned: Partitioned) -> None:
        if len(partitioned[0]):
            self._waiting.append(partitioned)
            self._waiting_records += len(partitioned[0])
        if self._waiting_records > self._room:
            self._flush()

    def partitions(self) -> list[int]:
        """Call once all records are in."""
        self._flush()
        return sorted(self._files)

    def _flush(self) -> None:
        if not self._waiting:
            return
        records, numbers = map(np.concatenate, zip(*self._waiting, strict=True))
        self._waiting, self._waiting_records = [], 0
        self._files.add(numbers, records)

    def take(self, number: int) -> Iterator[Array]:
        """The distinct records of one partition, in int64 chunks. Its file is then removed."""
        slots = min(self._slots, 2 * self._files[number].rows)
        table, filled = np.empty((slots, self._width), self._dtype), np.zeros(slots, bool)
        step = rows_in(self._context.budget.chunk_bytes, 8 * self._width)
        for records in self._files.take(number, step):
            if not keep_lowest(records, table, filled):
                raise LimitError("the edges do not hash evenly", remedy="Raise --memory.")
        for start, stop in spans(0, slots, step):
            yield table[start:stop].compress(filled[start:stop], axis=0).astype(np.int64)
