"""Features, labels and splits, streamed to their files beside the edges.

A column's dtype depends on all of its values. The writer assumes the narrowest that can be, and
starts again when a value proves it wrong: at once for text with floats, and otherwise rarely.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from graphprep.runtime.chunks import rows_in, spans
from graphprep.runtime.context import Context
from graphprep.runtime.dtypes import Array, DType
from graphprep.runtime.errors import InputError
from graphprep.sources.checked_ids import whole_numbers
from graphprep.sources.io.table import Table, first_true
from graphprep.sources.source import Column, Split
from graphprep.store.arrays import ArrayWriter
from graphprep.store.manifest import ArrayInfo, ArrayKey


@dataclass(frozen=True)
class BuiltColumn:
    # The column's array, and any parts.
    arrays: list[ArrayInfo]
    # The largest class label, or -1.
    top_class: int = -1
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Guess:
    # As `ogb` would hold the column.
    source: DType
    integer: DType
    # What a float label of -1 becomes: -2 if NaN, which becomes -1, occurs too.
    minus_one: int = -2


@dataclass(frozen=True, eq=False)
class _Converted:
    values: Array
    has_nan: bool = False
    has_minus_one: bool = False
    missing: int = 0
    top_class: int = -1


class _WrongGuess(Exception):
    def __init__(self, better: _Guess) -> None:
        self.better = better


class HoldsFloats(Exception):
    """Raised by `write_column` when it is asked for integers only."""


def write_split(
    key: ArrayKey, split: Split, dtype: DType, context: Context, root: Path
) -> BuiltColumn:
    with ArrayWriter(root, key, dtype, split.row_shape) as writer:
        for rows in split.ids.scan(context, key.label(), lambda rows, _: rows.astype(dtype)):
            writer.append(rows)
        return BuiltColumn([writer.finish(split.ids.dtype or np.int64)])


def write_text(key: ArrayKey, table: Table, context: Context, root: Path) -> BuiltColumn:
    with (
        ArrayWriter(root, key, np.uint8) as data,
        ArrayWriter(root, key.with_part("offsets"), np.int64) as offsets,
    ):
        offsets.append(np.zeros(1))
        for texts in table.scan(context, key.label(), lambda rows, _: [t.encode() for t in rows]):
            offsets.append(data.rows + np.cumsum(list(map(len, texts))))
            data.append(np.frombuffer(b"".join(texts), np.uint8))
        return BuiltColumn(
            [msgspec.structs.replace(data.finish(), encoding="utf8"), offsets.finish()]
        )


def write_column(
    key: ArrayKey,
    column: Column,
    context: Context,
    root: Path,
    added_rows: int,
    *,
    floats: bool = True,
) -> BuiltColumn:
    """`added_rows` are for added loops. Without `floats`, finding one raises `HoldsFloats`."""
    guess = _Guess(column.table.dtype or np.dtype(np.int64), np.dtype(column.store_as or np.int32))
    while floats or guess.source.kind != "f":
        try:
            return _write(key, column, guess, context, root, added_rows)
        except _WrongGuess as wrong:
            guess = wrong.better
    raise HoldsFloats


def filler_rows(
    key: ArrayKey, count: int, row_shape: tuple[int, ...], dtype: DType, context: Context
) -> Iterator[Array]:
    """The rows of added loops: zeros, or ones for weights."""
    step = rows_in(context.budget.chunk_bytes, 8 * math.prod(row_shape))
    for start, stop in spans(0, count, step):
        yield np.full((stop - start, *row_shape), key.name == "weight", dtype)


def as_floats(values: Array, dtype: DType, table: Table, first_row: int) -> Array:
    try:
        with np.errstate(over="raise"):
            return values.astype(dtype, "C", copy=False)
    except FloatingPointError:
        where = first_true(np.isfinite(values) & (abs(values) > np.finfo(dtype).max))
        raise table.error(
            first_row + where[0], f"{values[where]} does not fit in {dtype}"
        ) from None


def _write(
    key: ArrayKey, column: Column, guess: _Guess, context: Context, root: Path, added_rows: int
) -> BuiltColumn:
    table, floats = column.table, guess.source.kind == "f"
    float_classes = floats and column.is_one_class
    dtype = guess.integer if guess.source.kind in "iu" or float_classes else guess.source
    if column.store_as and dtype.kind not in "iu":
        cause = f"the recipe stores it as {column.store_as}, but it holds {guess.source} values"
        raise InputError(cause, file=table.name)
    has_nan, has_minus_one, top_class, missing = False, False, -1, 0
    with ArrayWriter(root, key, dtype, table.row_shape) as writer:
        convert = partial(_convert, column, guess)
        for chunk in table.scan(context, key.label(), convert, floats=floats):
            writer.append(chunk.values)
            last = chunk.values[-1:]
            has_nan, has_minus_one = has_nan or chunk.has_nan, has_minus_one or chunk.has_minus_one
            top_class, missing = max(top_class, chunk.top_class), missing + chunk.missing
        if has_minus_one and not has_nan and guess.minus_one != -1:
            raise _WrongGuess(replace(guess, minus_one=-1))
        # An added loop's text is empty: no more bytes, and the last offset again.
        added = 0 if column.encoding == "utf8" else added_rows
        for rows in filler_rows(key, added, table.row_shape, dtype, context):
            writer.append(last.repeat(len(rows)) if key.part == "offsets" else rows)
        info = writer.finish(guess.source)
    replaced = {"nan": -1} | ({"-1": -2} if has_minus_one else {}) if has_nan else {}
    info = msgspec.structs.replace(
        info, replaced=replaced, encoding=column.encoding, vocabulary=column.vocabulary
    )
    if stored := column.stored:
        info = msgspec.structs.replace(info, loss=stored.loss, replaced=stored.replaced)
    warnings = [f"{table.name} has {missing:,} empty or NaN fields, stored as NaN"] * bool(missing)
    if added_rows and key.name == "reltype":
        warnings.append(
            f"added loops have 0 in {key.label()}; use the graph's type_per_edge instead"
        )
    return BuiltColumn([info], top_class, warnings)


def _convert(column: Column, guess: _Guess, values: Array, first_row: int) -> _Converted:
    if values.dtype.kind == "f" and guess.source.kind != "f":
        raise _WrongGuess(replace(guess, source=np.dtype(column.text_float)))
    top_class = -1 if column.classes is None else _top_class(column, values, first_row)
    if values.dtype.kind in "iu":
        return _Converted(_narrow(column, guess, values, first_row), top_class=top_class)
    if values.dtype.kind == "f" and column.is_one_class:
        nan, minus_one = np.isnan(values), values == -1
        labels = np.where(nan, -1, np.where(minus_one, guess.minus_one, values)).astype(np.int64)
        labels = _narrow(column, guess, labels, first_row)
        return _Converted(labels, bool(nan.any()), bool(minus_one.any()), top_class=top_class)
    floats = as_floats(values, guess.source, column.table, first_row)
    # In a feature's text, NaN is more often a stray comma than meant.
    suspect = column.table.dtype is None and not column.is_label
    missing = int(np.count_nonzero(np.isnan(floats))) if suspect else 0
    return _Converted(floats, top_class=top_class, missing=missing)


def _top_class(column: Column, values: Array, first_row: int) -> int:
    count = column.classes.count if column.classes else None
    labels = np.nan_to_num(values, nan=-1) if values.dtype.kind == "f" else values
    fractional = labels != np.floor(labels) if values.dtype.kind == "f" else False
    if (bad := fractional | (labels < -1) | (labels >= np.int64(count or 2**31 - 1))).any():
        where = first_true(bad)
        classes = f"from 0 to {count - 1}" if count else "from 0 up"
        cause = f"the class label {values[where]} is not a whole number {classes}, -1 or NaN"
        raise column.table.error(first_row + where[0], cause)
    return int(labels.max()) if labels.size else -1


def _narrow(column: Column, guess: _Guess, values: Array, first_row: int) -> Array:
    if values.dtype == guess.integer:
        return values.astype(guess.integer, "C", copy=False)
    values = whole_numbers(values, column.table, first_row)
    limits = np.iinfo(guess.integer)
    if values.size and (values.min() < limits.min or values.max() > limits.max):
        if column.store_as is None:
            raise _WrongGuess(replace(guess, integer=np.dtype(np.int64)))
        where = first_true((values < limits.min) | (values > limits.max))
        cause = f"{values[where]} does not fit in {column.store_as}, which the recipe asks for"
        raise column.table.error(first_row + where[0], cause)
    return values.astype(guess.integer, "C", copy=False)
