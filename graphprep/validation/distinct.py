"""Distinct pairs of a stream, within the budget.

This is how `--raw` predicts `--dedup`. It partitions by hash and uses hash tables where the builder
partitions by range and sorts, so the two share no code and are unlikely to share a mistake.
"""

import math
from collections.abc import Iterator

import numpy as np

from graphprep.disk import require_free_space
from graphprep.dtypes import Array
from graphprep.errors import LimitError
from graphprep.scanning import Scanner
from graphprep.validation.fingerprint import keep_lowest, partition_of

_MAX_PARTITIONS = 2**16

# Records, and the partition of each.
Numbered = tuple[Array, Array]


class DistinctPairs:
    """Takes (n, 2) pairs, or (n, 3) with a rank of which the lowest is kept."""

    def __init__(self, most_records: int, width: int, largest: int, scanner: Scanner) -> None:
        self._scanner, self._width = scanner, width
        self._dtype = np.dtype(np.uint32 if largest < 2**32 else np.int64)
        self._record_bytes = width * self._dtype.itemsize
        budget = scanner.budget
        # A table is half empty, and each thread has one.
        fitting = max(budget.spare_bytes // (budget.threads * 2 * (self._record_bytes + 1)), 1)
        self._partitions = max(math.ceil(most_records / fitting), budget.threads)
        if self._partitions > _MAX_PARTITIONS:
            raise LimitError("too many edges to compare in this budget", remedy="Raise --memory.")
        # Partitions have about equal numbers of distinct pairs, however often each repeats.
        self._slots = 2 * (most_records // self._partitions) + 64
        self._sizes = np.zeros(self._partitions, np.int64)
        remedy = "--scratch chooses another place for validation's temporary files."
        require_free_space(scanner.scratch, most_records * self._record_bytes, remedy=remedy)
        # Each flush opens every partition's file, so it waits for many chunks. Sorting a record
        # takes two copies, an index and its partition's number.
        self._room = budget.spare_bytes // (3 * self._record_bytes + 20)
        self._waiting: list[Numbered] = []
        self._waiting_records = 0

    def numbered(self, records: Array) -> Numbered:
        """Any thread may call this; one thread passes the result to `add`."""
        records = records.astype(self._dtype, "C")
        return records, partition_of(records, self._partitions)

    def add(self, numbered: Numbered) -> None:
        if len(numbered[0]):
            self._waiting.append(numbered)
            self._waiting_records += len(numbered[0])
        if self._waiting_records > self._room:
            self._flush()

    def partitions(self) -> list[int]:
        """Call once all records are in."""
        self._flush()
        return [int(number) for number in np.flatnonzero(self._sizes)]

    def _flush(self) -> None:
        if not self._waiting:
            return
        records, numbers = map(np.concatenate, zip(*self._waiting, strict=True))
        self._waiting, self._waiting_records = [], 0
        sizes = np.bincount(numbers, minlength=self._partitions)
        records = records.take(np.argsort(numbers, kind="stable"), axis=0)
        for number, part in enumerate(np.split(records, np.cumsum(sizes)[:-1])):
            if len(part):
                with (self._scanner.scratch / f"pairs-{number}").open("ab") as file:
                    file.write(part.data)
        self._sizes += sizes

    def take(self, number: int) -> Iterator[Array]:
        """The distinct records of one partition, in int64 chunks. Its file is then removed."""
        slots = min(self._slots, 2 * int(self._sizes[number]))
        table, filled = np.empty((slots, self._width), self._dtype), np.zeros(slots, bool)
        step = max(self._scanner.budget.chunk_bytes // (8 * self._width), 1)
        path = self._scanner.scratch / f"pairs-{number}"
        with path.open("rb") as file:
            while len(words := np.fromfile(file, self._dtype, step * self._width)):
                if not keep_lowest(words.reshape(-1, self._width), table, filled):
                    raise LimitError("the edges do not hash evenly", remedy="Raise --memory.")
        path.unlink()
        for first in range(0, slots, step):
            yield (
                table[first : first + step]
                .compress(filled[first : first + step], axis=0)
                .astype(np.int64)
            )
