"""Buckets that lie wholly on disk, as scatter tasks leave them."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from graphprep.build.journal import Span
from graphprep.runtime.dtypes import Array
from graphprep.runtime.spill import SpillFile


def bucket_of(span: Span) -> int:
    return int(span.path.rpartition("-")[2])


class SpilledBuckets:
    """Each bucket is one file from each task.

    Reading removes nothing: a file may go only once the journal has recorded what was made of it.
    """

    def __init__(self, spans: Iterable[Span], width: int, prefix: Path) -> None:
        self.width, self._prefix = width, prefix
        self._files: dict[int, list[SpillFile]] = {}
        for span in spans:
            file = SpillFile(Path(span.path), np.int64, (width,), span.size // (8 * width))
            self._files.setdefault(bucket_of(span), []).append(file)

    def size(self, bucket: int) -> int:
        return sum(file.rows for file in self._files.get(bucket, ()))

    def read(self, bucket: int, step: int) -> Iterator[Array]:
        return (records for file in self._files[bucket] for records in file.chunks(step))

    def take(self, bucket: int) -> Array:
        records, filled = np.empty((self.size(bucket), self.width), np.int64), 0
        for file in self._files[bucket]:
            filled += len(file.read_into(0, records[filled : filled + file.rows]))
        return records

    def discard(self, bucket: int) -> None:
        pass

    def path(self, bucket: int) -> Path:
        """Where the files of a bucket that is split again begin."""
        return self._prefix.with_name(f"{self._prefix.name}-{bucket}")
