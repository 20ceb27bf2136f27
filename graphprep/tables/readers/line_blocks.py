"""Text whose lines differ in their number of fields, in blocks of whole lines."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphprep.recipe.table_specs import ReadOptions
from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import InputError, LimitError
from graphprep.runtime.sizes import MIB, format_size
from graphprep.runtime.wording import excerpt
from graphprep.tables.arrow import Values, texts, to_arrow, to_numpy
from graphprep.tables.readers.cells import first_failure
from graphprep.tables.readers.dialect import WHITESPACE
from graphprep.tables.readers.rows import SAMPLE_ROWS, RowBatch, Rows
from graphprep.tables.readers.shards import open_text

_COMPRESSED = (".gz", ".gzip", ".bz2", ".xz", ".zst", ".lz4", ".zip")
# One line holds all the neighbours of a hub, so it may be far longer than a table's row.
_LONGEST_LINE = 4 * MIB
# A field of two characters becomes an edge of about twenty times that size while it is decoded.
_GROWTH = 4


@dataclass(frozen=True)
class LineBlock:
    path: Path
    # Whole lines, without the newline of the last.
    text: str
    first_line: int
    bytes_read: int


def inner_suffix(path: Path) -> str:
    """The suffix before that of any compression, in lower case."""
    return (Path(path.stem) if path.suffix.lower() in _COMPRESSED else path).suffix.lower()


def line_blocks(path: Path, options: ReadOptions, chunk_bytes: int) -> Iterator[LineBlock]:
    with open_text(path, options.encoding) as (text, file):
        number = 1
        while number <= (options.skip_rows or 0) and _rest_of_line(text, path, number):
            number += 1
        while data := text.read(chunk_bytes // _GROWTH):
            if not data.endswith("\n"):
                data += _rest_of_line(text, path, number + data.count("\n"))
            data = data.removesuffix("\n")
            yield LineBlock(path, data, number, file.tell())
            number += data.count("\n") + 1


def _rest_of_line(text: TextIO, path: Path, number: int) -> str:
    line = text.readline(_LONGEST_LINE)
    if len(line) == _LONGEST_LINE:
        cause = f"the line is longer than the limit of {format_size(_LONGEST_LINE)}"
        raise LimitError(cause, file=path, place=f"line {number:,}")
    return line


class LineFields:
    """The fields of a block, end to end. Comments are dropped, and empty lines are kept.

    Lines are counted from 0 among those that are kept.
    """

    def __init__(self, block: LineBlock, comment: str, separators: str = WHITESPACE) -> None:
        """Each character of `separators` parts fields. A space stands for any whitespace."""
        self.block, text = block, block.text
        for other in separators[1:]:
            text = text.replace(other, separators[0])
        lines = pc.ascii_trim_whitespace(pc.split_pattern(texts([text]), "\n").flatten())
        is_kept = np.ones(len(lines), bool)
        if comment:
            is_kept = ~to_numpy(pc.starts_with(lines, comment))
        self.skipped = +Counter(comment=int(np.count_nonzero(~is_kept)))
        self._line_numbers = block.first_line + np.flatnonzero(is_kept)
        self._lines = lines.filter(to_arrow(is_kept))
        if separators[0] == WHITESPACE:
            split = pc.ascii_split_whitespace(self._lines)
        else:
            split = pc.split_pattern(self._lines, separators[0])
        values = pc.ascii_trim_whitespace(split.flatten())
        is_filled = to_numpy(pc.binary_length(values)) > 0
        self.values: Values = values.filter(to_arrow(is_filled))
        # For each field: its line, and its place in that line.
        self.line: Array = to_numpy(pc.list_parent_indices(split))[is_filled]
        # For each line: its number of fields, and where in `values` they begin.
        self.widths: Array = np.bincount(self.line, minlength=len(self._lines))
        self.starts: Array = np.cumsum(self.widths) - self.widths
        self.place: Array = np.arange(len(self.line)) - self.starts[self.line]

    def take(self, fields: Array) -> Values:
        return self.values.take(to_arrow(fields))

    def integers(self, fields: Array) -> Array:
        values = self.take(fields)
        try:
            return to_numpy(values.cast(pa.int64()))
        except pa.ArrowInvalid:
            at = first_failure(values, pa.int64())
            cause = f"expected a whole number, not {excerpt(values[at].as_py())}"
            raise self.error(self.line[fields[at]], cause) from None

    def node_numbers(self, fields: Array, count: int) -> Array:
        """IDs that must count from 1."""
        ids = self.integers(fields)
        if (outside := (ids < 1) | (ids > count)).any():
            at = outside.argmax()
            cause = f"the node {ids[at]} is not between 1 and {count:,}"
            raise self.error(self.line[fields[at]], cause)
        return ids

    def require(self, is_right: Array, expected: str, remedy: str | None = None) -> None:
        """`is_right` has a boolean for each line."""
        if not is_right.all():
            line = int(is_right.argmin())
            cause = f"expected {expected}, not {excerpt(self._lines[line].as_py())}"
            raise self.error(line, cause, remedy)

    def error(self, line: int, cause: str, remedy: str | None = None) -> InputError:
        place = f"line {self._line_numbers[line]:,}"
        return InputError(cause, file=self.block.path, place=place, remedy=remedy)

    def batch(self, columns: Mapping[int, Values], lines: Array) -> RowBatch:
        """`lines` gives the line of each row."""
        block, numbers = self.block, self._line_numbers

        def place(row: int) -> str:
            return f"line {numbers[lines[row]]:,}"

        return RowBatch(columns, block.path, place, block.bytes_read, self.skipped)


def first_rows(rows: Rows) -> list[Values]:
    """A sample for a table whose batches hold all its columns, whichever are asked for."""
    for decode in rows.batches((), 2**18):
        if len(batch := decode()):
            return [values[:SAMPLE_ROWS] for values in batch.columns.values()]
    raise InputError("it has no edges", file=rows.name)


def header_line(
    path: Path, options: ReadOptions, comment: str | tuple[str, ...]
) -> tuple[int, str]:
    """The first line that is neither empty nor a comment, and its number."""
    number = 0
    for block in line_blocks(path, options, 2**14):
        for number, line in enumerate(block.text.split("\n"), block.first_line):
            if line.strip() and not line.lstrip().startswith(comment):
                return number, line.strip()
    return number, ""
