"""One CSV file as arrays, with the types that DGL's default parser gives its columns."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import InputError
from graphprep.runtime.wording import excerpt
from graphprep.sources.io.tree import File

_BLOCK_BYTES = 2**22
_MISSING = ("", "NA", "N/A", "NULL", "null", "NaN", "nan", "None")
# float32 holds every whole number up to this one. Timestamps lie beyond it.
_EXACT_IN_FLOAT32 = 2**24


class CsvColumns:
    """The columns that have not been taken yet, as text."""

    def __init__(self, file: File, separator: str) -> None:
        self.name = file.name
        with file.open() as stream:
            content = pa.py_buffer(stream.readall())
        parsing = pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True)
        reading = pyarrow.csv.ReadOptions(use_threads=False, block_size=_BLOCK_BYTES)
        try:
            names = pyarrow.csv.open_csv(content, reading, parsing).schema.names
            as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
            table = pyarrow.csv.read_csv(content, reading, parsing, as_text)
        except (pa.ArrowInvalid, UnicodeDecodeError) as error:
            raise InputError(f"not a valid CSV file: {error}", file=file.name) from error
        if repeated := [name for name in names if name and names.count(name) > 1]:
            raise InputError(f"it has two columns named {repeated[0]!r}", file=file.name)
        self.rows: int = table.num_rows
        self.texts: dict[str, Any] = dict(zip(names, table.columns, strict=True))

    def take_ids(self, name: str, as_text: bool = False) -> Array:
        """int64 if every ID is a whole number, and else strings."""
        if name not in self.texts:
            cause = f"it has no column {name!r}, only {', '.join(self.texts)}"
            remedy = "Name the column, or the file's separator, in meta.yaml."
            raise InputError(cause, file=self.name, remedy=remedy)
        texts = self.texts.pop(name)
        if len(empty := np.flatnonzero(_array(pc.utf8_length(texts)) == 0)):
            raise InputError(f"{name} is empty", file=self.name, place=f"row {empty[0] + 1:,}")
        # pandas writes 1.0 for 1 once a column has been among floats.
        digits = pc.replace_substring_regex(pc.utf8_trim_whitespace(texts), r"\.0$", "")
        numbers = None if as_text else _cast(digits, pa.int64())
        return np.array(texts.to_pylist(), object) if numbers is None else _array(numbers)

    def take_values(self, name: str) -> Array | None:
        """Numbers, vectors of one length, or strings. None if the column is wholly empty."""
        texts = self.texts.pop(name)
        bare = pc.utf8_trim(texts, " \t[]()")
        missing = _array(_is_missing(bare))
        if missing.all():
            return None
        lists = pc.split_pattern(pc.filter(bare, pc.invert(_is_missing(bare))), ",")
        values = _numbers(pc.utf8_trim(pc.list_flatten(lists), " \t[]"))
        if values is None:
            return np.array(texts.to_pylist(), object)
        widths = _array(pc.list_value_length(lists))
        if (widths != widths[0]).any():
            row = np.flatnonzero(~missing)[np.argmax(widths != widths[0])]
            cause = f"the vectors of {name} differ in length: {excerpt(texts[row].as_py())}"
            raise InputError(cause, file=self.name, place=f"row {row + 1:,}")
        if widths[0] > 1 or pc.any(pc.starts_with(texts, "[")).as_py():
            values = values.reshape(len(widths), widths[0])
        if not missing.any():
            return values
        filled = np.full((self.rows, *values.shape[1:]), np.nan)
        filled[~missing] = values
        return filled


def narrowed(values: Array) -> Array:
    """Floats become float32, as in DGL, unless that would round whole numbers."""
    if values.dtype != np.float64 or (np.abs(values) > _EXACT_IN_FLOAT32).any():
        return values
    return values.astype(np.float32)


def _is_missing(texts: Any) -> Any:
    return pc.match_substring_regex(texts, f"^({'|'.join(_MISSING)})$")


def _numbers(texts: Any) -> Array | None:
    for type in (pa.int64(), pa.float64(), pa.bool_()):
        if (numbers := _cast(texts, type)) is not None:
            return _array(numbers)
    return None


def _cast(texts: Any, type: Any) -> Any:
    try:
        # A failing cast is slow, so a few values are tried first.
        texts.slice(0, 100).cast(type)
        return texts.cast(type)
    except pa.ArrowInvalid:
        return None


def _array(values: Any) -> Array:
    """By its buffers, because `to_numpy` imports pandas if it can. It has no nulls."""
    if pa.types.is_boolean(values.type):
        return _array(values.cast(pa.uint8())).astype(bool)
    dtype = np.dtype(str(values.type))
    chunks = (
        np.frombuffer(chunk.buffers()[1], dtype, len(chunk), chunk.offset * dtype.itemsize)
        for chunk in values.chunks
        if len(chunk)
    )
    return np.concatenate([np.empty(0, dtype), *chunks])
