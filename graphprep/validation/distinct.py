"""Distinct pairs of a stream, within the budget.

This is how `--raw` predicts `--dedup`. It partitions by hash and uses hash tables where the builder
partitions by range and sorts, so the two share no code and are unlikely to share a mistake.
"""

import math
from collections.abc import Iterator

import numpy as np

from graphprep.dtypes import Array
from graphprep.errors import LimitError
from graphprep.scanning import Scanner
from graphprep.validation.fingerprint import keep_lowest, partition_of

_MAX_PARTITIONS = 2**16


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

    def split(self, records: Array) -> list[Array]:
        """Group records by partition. Any thread may call this; one thread passes it to `add`."""
        records = records.astype(self._dtype, "C")
        numbers = partition_of(records, self._partitions)
        ends = np.cumsum(np.bincount(numbers, minlength=self._partitions))
        return np.split(records.take(np.argsort(numbers, kind="stable"), axis=0), ends[:-1])

    def add(self, parts: list[Array]) -> None:
        for number, part in enumerate(parts):
            if len(part):
                with (self._scanner.scratch / f"pairs-{number}").open("ab") as file:
                    file.write(part.data)
                self._sizes[number] += len(part)

    def partitions(self) -> list[int]:
        return [int(number) for number in np.flatnonzero(self._sizes)]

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
