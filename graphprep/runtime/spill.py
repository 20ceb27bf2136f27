"""Records in scratch files. A file is open only during a call, so there may be thousands."""

import math
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import DTypeLike

from graphprep.runtime.chunks import grouped, spans
from graphprep.runtime.dtypes import Array, as_bytes
from graphprep.runtime.errors import ResourceError


class SpillFile:
    """Rows of one dtype and shape; by default, bytes. The file appears with its first row."""

    def __init__(
        self,
        path: Path,
        dtype: DTypeLike = np.uint8,
        row_shape: tuple[int, ...] = (),
        rows: int = 0,
    ) -> None:
        """`rows` are those that an earlier task left in the file."""
        self.path, self.dtype, self.row_shape, self.rows = path, np.dtype(dtype), row_shape, rows
        self.row_bytes = self.dtype.itemsize * math.prod(row_shape)

    @property
    def nbytes(self) -> int:
        return self.rows * self.row_bytes

    @contextmanager
    def appending(self) -> Iterator[BinaryIO]:
        with self.path.open("ab") as file:
            yield file
            self.rows = file.tell() // max(self.row_bytes, 1)

    def append(self, rows: Array) -> None:
        with self.appending() as file:
            file.write(as_bytes(rows))

    def reserve(self, count: int) -> int:
        """Add rows of zeros, for `write` to fill. Returns the first."""
        first, self.rows = self.rows, self.rows + count
        with self.path.open("ab") as file:
            file.truncate(self.nbytes)
        return first

    def write(self, first: int, *arrays: Array) -> None:
        """Overwrite rows from `first` on. Threads may do so at once, in different places."""
        with self.path.open("r+b") as file:
            file.seek(first * self.row_bytes)
            file.writelines(map(as_bytes, arrays))

    def read_into(self, first: int, out: Array) -> Array:
        if out.nbytes:
            with self.path.open("rb") as file:
                file.seek(first * self.row_bytes)
                if file.readinto(as_bytes(out)) != out.nbytes:
                    raise ResourceError("a scratch file was cut short", file=self.path)
        return out

    def read(self, start: int, stop: int) -> Array:
        return self.read_into(start, np.empty((stop - start, *self.row_shape), self.dtype))

    def chunks(self, step: int) -> Iterator[Array]:
        return (self.read(*span) for span in spans(0, self.rows, step))

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)
        self.rows = 0


class SpillPartitions(dict[int, SpillFile]):
    """Records dealt to numbered files. Each file keeps the order in which they came."""

    def __init__(self, prefix: Path, dtype: DTypeLike, row_shape: tuple[int, ...] = ()) -> None:
        self._prefix, self._dtype, self._row_shape = prefix, dtype, row_shape

    def __missing__(self, number: int) -> SpillFile:
        path = self._prefix.with_name(f"{self._prefix.name}-{number}")
        return self.setdefault(number, SpillFile(path, self._dtype, self._row_shape))

    def add(self, numbers: Array, records: Array) -> None:
        """Append each record to the file of its number."""
        for number, places in grouped(numbers):
            self[number].append(records.take(places, axis=0))

    def take(self, number: int, step: int) -> Iterator[Array]:
        """The records of one file, which is then removed."""
        yield from self[number].chunks(step)
        self.pop(number).delete()


def unique_path(folder: Path, prefix: str) -> Path:
    return folder / f"{prefix}-{secrets.token_hex(8)}"
