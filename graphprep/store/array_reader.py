"""Bounded reads of stored arrays. They copy, because mapped pages count as resident."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from graphprep.runtime.chunks import rows_in, spans
from graphprep.runtime.disk import PathLike
from graphprep.runtime.dtypes import Array, as_bytes
from graphprep.runtime.errors import InputError
from graphprep.runtime.structs import item_size
from graphprep.store.arrays import DATA_OFFSET, hash_span
from graphprep.store.manifest import HASH_ALGORITHM, ArrayInfo, Manifest

DAMAGE_REMEDY = "Convert the raw data again; `graphprep validate` says what is damaged."


class ArrayReader:
    """Reads the arrays under one folder, from any thread."""

    def __init__(self, path: Path, hash_block_size: int | None = None) -> None:
        """With `hash_block_size` it verifies the hash of each block that it reads from."""
        self.path, self._block_size = path, hash_block_size
        self.verifies = hash_block_size is not None
        self._checked: set[tuple[str, int]] = set()

    def damaged(self, info: ArrayInfo, cause: str) -> InputError:
        return InputError(cause, file=self.path / info.path, remedy=DAMAGE_REMEDY)

    def read(self, info: ArrayInfo, start: int = 0, stop: int | None = None) -> Array:
        """Rows `start` to `stop`, or as many of them as there are."""
        count = max(_end(info, stop) - start, 0)
        return self.read_into(info, start, np.empty((count, *info.shape[1:]), info.dtype))

    def read_into(self, info: ArrayInfo, start: int, rows: Array) -> Array:
        first = start * row_bytes(info)
        with (self.path / info.path).open("rb") as file:
            file.seek(DATA_OFFSET + first)
            if file.readinto(as_bytes(rows)) != rows.nbytes:
                raise self.damaged(info, "the file is shorter than the manifest says")
        if (size := self._block_size) and rows.nbytes:
            for block in range(first // size, (first + rows.nbytes - 1) // size + 1):
                self._verify_block(info, block, size)
        return rows

    def chunks(
        self, info: ArrayInfo, chunk_bytes: int, start: int = 0, stop: int | None = None
    ) -> Iterator[tuple[int, Array]]:
        """(first row, rows), by default of the whole array."""
        for first, last in spans(start, _end(info, stop), rows_in(chunk_bytes, row_bytes(info))):
            yield first, self.read(info, first, last)

    def offsets(self, info: ArrayInfo, start: int, stop: int, limit: int) -> Array:
        """(stop - start + 1,) int64: where items `start` to `stop` lie among `limit` values."""
        offsets = self.read(info, start, stop + 1).astype(np.int64)
        if self.verifies:
            whole = len(offsets) == stop + 1 - start
            if not whole or offsets[0] < 0 or offsets[-1] > limit or (np.diff(offsets) < 0).any():
                raise self.damaged(info, f"its offsets do not ascend from 0 to {limit:,}")
        return offsets

    def in_range(self, info: ArrayInfo, ids: Array, limit: int | Array) -> Array:
        """`ids`, which were read from `info`. A reader that verifies first checks their range."""
        if self.verifies and ids.size:
            too_large = ids.max() >= limit if isinstance(limit, int) else (ids >= limit).any()
            if too_large or ids.min() < 0:
                raise self.damaged(info, "it holds a value that is out of range")
        return ids

    def _verify_block(self, info: ArrayInfo, block: int, size: int) -> None:
        if (info.path, block) in self._checked:
            return
        # Other threads need not wait for the hash, because a mismatch fails the whole run.
        self._checked.add((info.path, block))
        start, length = DATA_OFFSET + block * size, min(size, info.nbytes - block * size)
        if info.hashes[block : block + 1] != (hash_span(self.path / info.path, start, length),):
            self._checked.discard((info.path, block))
            raise self.damaged(info, "it does not match its hashes")


def verified_block_size(path: Path, manifest: Manifest) -> int:
    """For a reader that verifies. Hashes of an unknown kind must not be reported as damage."""
    if manifest.hash_algorithm != HASH_ALGORITHM:
        cause = f"its hash algorithm {manifest.hash_algorithm!r} is unknown"
        raise InputError(cause, file=path, remedy="Upgrade graphprep.")
    return manifest.hash_block_size


def verifying_reader(path: PathLike, manifest: Manifest) -> ArrayReader:
    return ArrayReader(Path(path), verified_block_size(Path(path), manifest))


def row_bytes(info: ArrayInfo) -> int:
    return math.prod(info.shape[1:]) * item_size(info.dtype)


def _end(info: ArrayInfo, stop: int | None) -> int:
    return info.shape[0] if stop is None else min(stop, info.shape[0])
