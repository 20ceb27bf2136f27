"""Matrix Market's coordinate format. scipy's reader would hold all entries in memory."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphprep.recipe.table_specs import ReadOptions
from graphprep.runtime.errors import InputError
from graphprep.runtime.wording import excerpt
from graphprep.tables.arrow import to_arrow, to_numpy
from graphprep.tables.readers.cells import first_failure
from graphprep.tables.readers.dialect import WHITESPACE, Dialect, read_line
from graphprep.tables.readers.numpy_files import MATRIX_NAMES
from graphprep.tables.readers.rows import FileFormat, RowBatch, Rows
from graphprep.tables.readers.shards import open_text
from graphprep.tables.readers.text_blocks import TextBlock, TextParser

BANNER = re.compile(r"%%? ?matrixmarket", re.IGNORECASE)
_VALUE_TYPES = {
    "pattern": None,
    "integer": pa.int64(),
    "unsigned-integer": pa.int64(),
    "real": pa.float64(),
    "double": pa.float64(),
}
# What the mirror image of an entry is multiplied by.
_MIRRORS = {"general": 0, "symmetric": 1, "skew-symmetric": -1}


class MatrixMarketRows(Rows):
    """IDs count from 0. In a symmetric matrix each entry is followed by its mirror image."""

    shape: tuple[int, int]

    def __init__(self, path: Path, encoding: str | None) -> None:
        super().__init__([path])
        self._encoding = encoding
        with open_text(path, encoding) as (text, _):
            line, self._skip = read_line(text, path, 1), 1
            banner = BANNER.sub("", line).lower().split()
            commented = ""
            while line.isspace() or line.lstrip().startswith("%"):
                if _sizes(line.strip().lstrip("%")):
                    commented = line.strip().lstrip("%")
                self._skip += 1
                line = read_line(text, path, self._skip)
            # Some of Network Repository's files have their sizes in a comment, and only there.
            if stated := _sizes(commented):
                below = 1 + sum(1 for other in text if other.strip() and other[0] != "%")
                if not _sizes(line) or below == stated[2]:
                    line, self._skip = commented, self._skip - 1
        match banner:
            case ["matrix", "coordinate", field, symmetry] if (
                field in _VALUE_TYPES and symmetry in _MIRRORS
            ):
                self._types = [pa.int64(), pa.int64(), *filter(None, [_VALUE_TYPES[field]])]
                self._mirror = _MIRRORS[symmetry]
            case _:
                shown = excerpt(" ".join(banner))
                cause = f"expected a coordinate matrix that is not complex, not {shown}"
                remedy = (
                    "scipy reads the other kinds. In Python:\n"
                    f"  matrix = scipy.sparse.coo_array(scipy.io.mmread({str(path)!r}))\n"
                    "  graphprep.convert(matrix.real, out)"
                )
                raise InputError(cause, file=path, place="line 1", remedy=remedy)
        if not (sizes := _sizes(line)):
            shown = excerpt(line.strip())
            cause = f"expected the numbers of rows, columns and entries, not {shown}"
            remedy = "Add that line, or read the entries as a plain edge list with --format text."
            raise InputError(cause, file=path, place=f"line {self._skip}", remedy=remedy)
        self.shape, self._entries = (sizes[0], sizes[1]), sizes[2]
        if self._mirror and self.shape[0] != self.shape[1]:
            raise InputError(f"a {symmetry} matrix cannot have the shape {self.shape}", file=path)
        self.names = MATRIX_NAMES[: len(self._types)]
        self.sample = [pa.nulls(0, type) for type in self._types]
        self.description = f"Matrix Market, {field} {symmetry}, of shape {self.shape}"

    def batches(self, wanted: Sequence[int], chunk_bytes: int) -> Iterator[Callable[[], RowBatch]]:
        path = self.files[0]
        parser = TextParser(path, Dialect(WHITESPACE, "", "%"), self.width, None, False)
        self._counts: list[int] = []
        with open_text(path, self._encoding) as (text, file):
            for _ in range(self._skip):
                text.readline()
            for block in parser.blocks(text, self._skip + 1, chunk_bytes):
                yield partial(self._decode, parser, block, file.tell())

    def check_whole(self) -> None:
        if (found := sum(self._counts)) != self._entries:
            cause = f"it has {found:,} entries, but its size line says {self._entries:,}"
            raise InputError(cause, file=self.name, remedy="Download or copy it again.")

    def _decode(self, parser: TextParser, block: TextBlock, done: int) -> RowBatch:
        fields, skipped = parser.columns(block, range(self.width))
        place = partial(parser.place, block)
        stored = RowBatch(dict(enumerate(fields)), self.files[0], place, done)
        self._counts.append(len(stored))
        columns = []
        for field, type in zip(fields, self._types, strict=True):
            try:
                columns.append(to_numpy(pc.ascii_ltrim(field, "+").cast(type)))
            except pa.ArrowInvalid:
                row = first_failure(pc.ascii_ltrim(field, "+"), type)
                cause = f"{excerpt(field[row].as_py())} is not a valid {type}"
                raise stored.error(row, cause) from None
        for axis, size in enumerate(self.shape):
            if (outside := (columns[axis] < 1) | (columns[axis] > size)).any():
                row = int(outside.argmax())
                index = f"the {MATRIX_NAMES[axis]} {columns[axis][row]}"
                raise stored.error(row, f"{index} is not between 1 and {size:,}")
            columns[axis] = columns[axis] - 1
        origins = np.arange(len(stored))
        if self._mirror:
            origins = origins.repeat(np.where(columns[0] == columns[1], 1, 2))
            mirrored = np.diff(origins, prepend=-1) == 0
            images = [columns[1], columns[0], *(values * self._mirror for values in columns[2:])]
            pairs = zip(columns, images, strict=True)
            columns = [np.where(mirrored, image[origins], own[origins]) for own, image in pairs]
        arrays = dict(enumerate(map(to_arrow, columns)))
        return RowBatch(arrays, stored.file, lambda row: place(origins[row]), done, skipped)


def _sizes(line: str) -> list[int]:
    """The numbers of rows, columns and entries, if that is what the line holds."""
    fields = line.split()
    if len(fields) == 3 and all(field.isdecimal() and len(field) < 19 for field in fields):
        return list(map(int, fields))
    return []


def _has_banner(path: Path, options: ReadOptions) -> bool:
    with open_text(path, options.encoding) as (text, _):
        return BANNER.match(text.read(16)) is not None


def _open(files: Sequence[Path], options: ReadOptions, _: Sequence[str]) -> Rows:
    return MatrixMarketRows(files[0], options.encoding)


FORMAT = FileFormat("Matrix Market", _has_banner, _open, has_shards=False)
