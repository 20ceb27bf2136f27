"""A stored array with the values that a trainer should see, streamed or mapped."""

import math
import mmap
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from graphprep.dtypes import Array, DType
from graphprep.errors import InputError, warn
from graphprep.store.arrays import DATA_OFFSET, BlockHasher, as_bytes, locate, read_rows, scan_rows
from graphprep.store.dataset import Dataset
from graphprep.store.encodings import decode, parts_of
from graphprep.store.manifest import HASH_ALGORITHM, ORIGINAL_ID, ArrayInfo, Manifest, Role

# Of one read. Work on a chunk holds about a dozen such, which the least budget allows.
CHUNK_BYTES = 8 * 2**20
# Without it, Linux refuses a private mapping that is larger than RAM and swap together.
_NO_RESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000 if sys.platform == "linux" else 0)


def map_privately(path: Path, dtype: DTypeLike, shape: tuple[int, ...]) -> Array:
    """Writable, as torch demands, yet no write ever reaches the file."""
    with path.open("rb") as file:
        pages = mmap.mmap(file.fileno(), 0, flags=mmap.MAP_PRIVATE | _NO_RESERVE)
    return np.frombuffer(pages, dtype, math.prod(shape), DATA_OFFSET).reshape(shape)


class Column:
    """Rows come decoded. Labels come as torch's losses take them: int64 classes, else float32."""

    def __init__(self, dataset: Dataset, info: ArrayInfo) -> None:
        self.info, self._root, self._manifest = info, dataset.path.absolute(), dataset.manifest
        self.path = locate(self._root, info)
        parts = parts_of(self._manifest, info)
        self._parts = {name: read_rows(self._root, at, 0, 1) for name, at in parts.items()}
        task = self._manifest.task
        self.is_label = info == self._manifest.labels
        self.dtype: DType = np.dtype(info.dtype if info.encoding == "plain" else np.float32)
        if self.is_label:
            is_class = task is not None and task.kind == "multiclass" and self.dtype.kind != "f"
            self.dtype = np.dtype(np.int64 if is_class else np.float32)
        elif self.dtype.kind == "u" and self.dtype.itemsize > 1:
            self.dtype = np.dtype(np.int64)  # torch cannot index the wider unsigned types.

    def __len__(self) -> int:
        return self.info.shape[0]

    def __getstate__(self) -> dict[str, Any]:
        """A worker process maps the file again, and gets no copy of it."""
        return {name: value for name, value in vars(self).items() if name != "stored"}

    @property
    def is_as_stored(self) -> bool:
        return self.info.encoding == "plain" and self.dtype == self.info.dtype

    @property
    def row_bytes(self) -> int:
        return max(math.prod(self.info.shape[1:]), 1) * self.dtype.itemsize

    @cached_property
    def stored(self) -> Array:
        return map_privately(self.path, self.info.dtype, self.info.shape)

    def convert(self, stored: Array) -> Array:
        rows = decode(self.info.encoding, self._parts, stored).astype(self.dtype, copy=False)
        if self.dtype.kind == "f":
            for original, stand_in in self.info.replaced.items():
                rows[stored == stand_in] = float(original)
        return rows

    def take(self, ids: Any) -> Array:
        """Through the mapping."""
        return self.convert(self.stored.take(np.asarray(ids), axis=0))

    def read(self, start: int, stop: int) -> Array:
        return self.convert(read_rows(self._root, self.info, start, stop))

    def chunks(self, chunk_bytes: int) -> Iterator[Array]:
        """Every row. Trainers check nothing that they load, so damage is an error at the end."""
        hasher = BlockHasher(self._manifest.hash_block_size)
        growth = max(self.dtype.itemsize // np.dtype(self.info.dtype).itemsize, 1)
        for _, stored in scan_rows(self._root, self.info, chunk_bytes // growth):
            hasher.update(as_bytes(stored))
            yield self.convert(stored)
        if self._manifest.hash_algorithm == HASH_ALGORITHM and hasher.hashes() != self.info.hashes:
            raise InputError(
                "its content differs from the manifest's hashes",
                file=self.path,
                remedy="Convert or copy the dataset again.",
            )

    def verified(self) -> "Column":
        """For a column that is about to be read out of order."""
        for _ in self.chunks(CHUNK_BYTES):
            pass
        return self


def topology(dataset: Dataset) -> dict[str, Column]:
    return columns_of(dataset, "graph", None)


def columns_of(dataset: Dataset, role: Role, type: str | None) -> dict[str, Column]:
    """The columns of numbers. A `rev_` type has those of its forward type."""
    forward = {t.name: t.reverse_of for t in dataset.manifest.edge_types}
    type = forward.get(type or "") or type
    return {
        info.name: Column(dataset, info)
        for info in dataset.manifest.arrays
        if (info.role, info.type, info.part) == (role, type, None)
        and _fits_a_tensor(info)
        and info.name != ORIGINAL_ID
    }


def _fits_a_tensor(info: ArrayInfo) -> bool:
    return info.encoding != "utf8" and info.dtype != "uint64"


def warn_of_left_out(manifest: Manifest) -> None:
    """Original IDs are no feature, so nobody misses them."""
    if names := [
        a.label() for a in manifest.arrays if not _fits_a_tensor(a) and a.name != ORIGINAL_ID
    ]:
        warn(f"tensors cannot hold text or uint64, so these are left out: {', '.join(names)}")


def is_typed(manifest: Manifest) -> bool:
    return len(manifest.node_types) > 1 or len(manifest.edge_types) > 1


def squeezed(labels: Array) -> Array:
    """One label a row is (n,), which is what the losses take."""
    return labels[:, 0] if labels.shape[1:] == (1,) else labels
