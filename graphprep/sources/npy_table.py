"""`.npy` arrays read as streams, in C or Fortran order."""

import io
import math
import tempfile
import tokenize
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import IO, cast

import numpy as np
from numpy.lib import format as npy_format

from graphprep.dtypes import Array
from graphprep.errors import DamagedFileError, InputError, LimitError
from graphprep.sizes import format_size
from graphprep.sources.table import MAX_ROW_BYTES, Chunk, Hashing, Reading, Table
from graphprep.sources.tree import File
from graphprep.sources.zipped import Window, fill
from graphprep.store.arrays import as_bytes

_COPY_STEP = 2**20


class NpyTable(Table):
    def __init__(self, file: File, *, transposed: bool = False) -> None:
        """With `transposed`, a (2, E) array reads as E rows of two."""
        self._file, self.name, self.size = file, file.name, file.size
        with file.open() as stream:
            shape, fortran_order, self._stored = _read_header(stream, file.name)
            self._data_offset = stream.tell()
        if transposed:
            shape, fortran_order = shape[::-1], not fortran_order
        if self._stored.kind not in "biuf" or self._stored.itemsize > 8 or not shape:
            raise InputError(
                f"expected an array of numbers, not {self._stored} of shape {shape}", file=file.name
            )
        self.dtype = self._stored.newbyteorder("=")
        self._length, self.row_shape = shape[0], shape[1:]
        self.rows = self._length
        self._width = math.prod(self.row_shape)
        self._by_column = fortran_order and self._width > 1
        row_bytes = self._width * self._stored.itemsize
        if row_bytes > MAX_ROW_BYTES:
            cause = (
                f"rows of shape {self.row_shape} exceed the limit of {format_size(MAX_ROW_BYTES)}"
            )
            raise LimitError(cause, file=file.name)
        expected = self._data_offset + self._length * row_bytes
        if file.size != expected:
            cause = f"it has {file.size:,} bytes, but its header implies {expected:,}"
            raise DamagedFileError(cause, file.name, min(file.size, expected))

    def _chunks(self, reading: Reading) -> Iterator[Chunk]:
        # Sized for values that are widened to eight bytes on their way.
        value_bytes = max(self._stored.itemsize, 8 * (self._stored.kind in "iu"))
        step = max(reading.chunk_bytes // max(self._width * value_bytes, 1), 1)
        with ExitStack() as stack:
            whole = stack.enter_context(Hashing(self._file.open()))
            if self._by_column:
                cursors = self._column_cursors(whole, reading, stack)
            else:
                _skip(whole, self._data_offset, reading)
                cursors = [whole]
            for first in range(0, self._length, step):
                rows = self._read(cursors, min(step, self._length - first))
                yield Chunk(first, len(rows), partial(np.asarray, rows, self.dtype))
            # One byte past the end, where the CRC is checked.
            _skip(whole, self.size - whole.tell() + 1, reading)
            self.digest = whole.hash.hexdigest()

    def _read(self, cursors: Sequence[io.RawIOBase], count: int) -> Array:
        parts = np.empty((len(cursors), count * self._width // len(cursors)), self._stored)
        for cursor, part in zip(cursors, parts, strict=True):
            if fill(cursor, as_bytes(part)) < part.nbytes:
                raise DamagedFileError("it is truncated", self.name, cursor.tell())
        if self._by_column:
            return parts.reshape(*self.row_shape[::-1], count).T
        return parts.reshape(count, *self.row_shape)

    def _column_cursors(
        self, whole: Hashing, reading: Reading, stack: ExitStack
    ) -> Sequence[io.RawIOBase]:
        """One stream for each column of an array that lies column after column."""
        column_bytes = self._length * self._stored.itemsize
        if self._width == 2:
            # Inflating the sources twice costs less than staging them on disk.
            sources = stack.enter_context(self._file.open())
            _skip(sources, self._data_offset, reading)
            _skip(whole, self._data_offset + column_bytes, reading)
            return sources, whole
        if opener := self._file.in_place():
            seekable = stack.enter_context(opener())
        else:
            staged = tempfile.TemporaryFile(dir=reading.scratch)  # noqa: SIM115
            stack.enter_context(staged)
            while content := whole.read(_COPY_STEP):
                reading.checkpoint()
                staged.write(content)
            staged.flush()
            seekable = cast(io.RawIOBase, staged)
        starts = (self._data_offset + column * column_bytes for column in range(self._width))
        return [Window(seekable, start, column_bytes) for start in starts]


def edge_pairs(file: File) -> NpyTable:
    """An `edge_index` array as (source, destination) rows."""
    with file.open() as stream:
        shape = _read_header(stream, file.name)[0]
    if len(shape) != 2 or shape[0] != 2:
        raise InputError(f"expected edges of shape (2, E), not {shape}", file=file.name)
    return NpyTable(file, transposed=True)


def _read_header(stream: io.RawIOBase, name: str) -> tuple[tuple[int, ...], bool, np.dtype]:
    binary = cast(IO[bytes], stream)
    try:
        if npy_format.read_magic(binary) == (1, 0):
            return npy_format.read_array_header_1_0(binary)
        return npy_format.read_array_header_2_0(binary)
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError) as error:
        raise InputError(
            "it has no valid .npy header, so its dtype and shape are unknown",
            file=name,
            place="byte 0",
            remedy="A raw memory map has no header, whatever its name; save it with numpy.save.",
        ) from error


def _skip(stream: io.RawIOBase, count: int, reading: Reading) -> None:
    buffer = memoryview(bytearray(min(count, _COPY_STEP)))
    while count and (read := fill(stream, buffer[:count])):
        reading.checkpoint()
        count -= read
