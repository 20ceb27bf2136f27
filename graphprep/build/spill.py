"""Buckets that lie wholly on disk, as scatter tasks leave them."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from graphprep.build.buckets import read_records
from graphprep.build.journal import Span
from graphprep.dtypes import Array


def bucket_of(span: Span) -> int:
    return int(span.path.rpartition("-")[2])


class SpilledBuckets:
    """Each bucket is one file from each task. Reading removes nothing: a record must come first."""

    def __init__(self, spans: Iterable[Span], width: int, prefix: Path) -> None:
        self.width, self._prefix = width, prefix
        self._files: dict[int, list[tuple[Path, int]]] = {}
        for span in spans:
            self._files.setdefault(bucket_of(span), []).append(
                (Path(span.path), span.size // (8 * width))
            )

    def size(self, bucket: int) -> int:
        return sum(count for _, count in self._files.get(bucket, ()))

    def read(self, bucket: int, step: int) -> Iterator[Array]:
        for path, count in self._files[bucket]:
            for first in range(0, count, step):
                records = np.empty((min(step, count - first), self.width), np.int64)
                read_records(path, first, records)
                yield records

    def take(self, bucket: int) -> Array:
        records, filled = np.empty((self.size(bucket), self.width), np.int64), 0
        for path, count in self._files[bucket]:
            read_records(path, 0, records[filled : filled + count])
            filled += count
        return records

    def discard(self, bucket: int) -> None:
        pass

    def path(self, bucket: int) -> Path:
        """Where the files of a bucket that is split again begin."""
        return self._prefix.with_name(f"{self._prefix.name}-{bucket}")
