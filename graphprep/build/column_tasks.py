"""Tasks for columns, splits and mapping tables."""

import os
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from graphprep.build.column_writer import (
    BuiltColumn,
    HoldsFloats,
    write_column,
    write_split,
    write_text,
)
from graphprep.build.journal import Outcome, Span, array_spans
from graphprep.build.plan import Plan
from graphprep.build.quantise import write_quantised
from graphprep.build.runner import BuildTask, Runner
from graphprep.runtime.chunks import spans
from graphprep.runtime.context import Context
from graphprep.runtime.dtypes import DType, as_bytes, edge_type_dtype
from graphprep.runtime.errors import InputError
from graphprep.sources.io.npy_table import NpyTable
from graphprep.sources.io.table import Table
from graphprep.sources.source import Column, Split
from graphprep.store.arrays import DATA_OFFSET, BlockHasher, npy_header
from graphprep.store.manifest import HASH_BLOCK_SIZE, ArrayInfo, ArrayKey, FeatureDType, FileInfo
from graphprep.store.split_keys import holds_node_types

# Hash blocks for one task of a cluster, where features are copied as they are.
PORTION_BLOCKS = 64


def run_column(
    key: ArrayKey,
    column: Column,
    target: FeatureDType | None,
    root: Path,
    added_rows: int,
    runner: Runner,
) -> Outcome:
    table = column.table
    unchanged = not (target or added_rows or column.is_label or column.store_as)
    large = table.size > PORTION_BLOCKS * HASH_BLOCK_SIZE
    if (
        runner.distributed
        and unchanged
        and large
        and isinstance(table, NpyTable)
        and table.float_data
    ):
        return _copy_in_portions(key, table, root, runner)
    work = partial(_column, key, column, target, root, added_rows)
    return runner.run([BuildTask(key.default_path(), work)])[0]


def run_split(key: ArrayKey, split: Split, plan: Plan, root: Path, runner: Runner) -> Outcome:
    work = partial(_split, key, split, split_dtype(key, plan), root)
    return runner.run([BuildTask(key.default_path(), work)])[0]


def run_file(path: str, table: Table, root: Path, runner: Runner) -> Outcome:
    return runner.run([BuildTask(path, partial(_file, path, table, root))])[0]


def split_dtype(key: ArrayKey, plan: Plan) -> DType:
    return edge_type_dtype(len(plan.node_types)) if holds_node_types(key) else plan.indices_dtype


def is_quantised(column: Column, target: FeatureDType | None) -> bool:
    """Whether it will be, if it holds floats."""
    kept_as_stored = column.stored is not None and bool(column.stored.loss or column.stored.part)
    return target is not None and not column.is_label and not kept_as_stored


def _column(
    key: ArrayKey,
    column: Column,
    target: FeatureDType | None,
    root: Path,
    added_rows: int,
    context: Context,
) -> Outcome:
    if column.table.dtype == np.dtype(object):
        return _outcome(key, column.table, write_text(key, column.table, context, root), root)
    try:
        built = write_column(
            key, column, context, root, added_rows, floats=not is_quantised(column, target)
        )
    except HoldsFloats:
        assert target is not None
        built = BuiltColumn(write_quantised(key, column, target, context, root, added_rows))
    return _outcome(key, column.table, built, root)


def _split(key: ArrayKey, split: Split, dtype: DType, root: Path, context: Context) -> Outcome:
    return _outcome(key, split.ids, write_split(key, split, dtype, context, root), root)


def _outcome(key: ArrayKey, table: Table, built: BuiltColumn, root: Path) -> Outcome:
    return Outcome(
        spans=array_spans(root, built.arrays),
        arrays=tuple(built.arrays),
        digests={key.default_path(): table.digests()},
        warnings=tuple(built.warnings),
        top_class=built.top_class,
    )


def _file(path: str, table: Table, root: Path, context: Context) -> Outcome:
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    with (root / path).open("wb") as file:
        size = sum(
            file.write(as_bytes(data)) for data in table.scan(context, path, lambda data, _: data)
        )
    digest = table.digest or ""
    return Outcome(
        spans=(Span(path=str(root / path), size=size, hash=digest),),
        files=(FileInfo(path=path, size=size, hash=digest),),
        digests={path: table.digests()},
    )


def _copy_in_portions(key: ArrayKey, table: NpyTable, root: Path, runner: Runner) -> Outcome:
    """Input and output hold the same bytes, so one set of block hashes serves both."""
    assert table.float_data is not None and table.dtype is not None and table.rows is not None
    source, offset = table.float_data
    path = root / key.default_path()
    size = table.size - offset
    shape = (table.rows, *table.row_shape)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    with path.open("r+b") as file:
        file.write(npy_header(table.dtype, shape))
        file.truncate(DATA_OFFSET + size)
    step = PORTION_BLOCKS * HASH_BLOCK_SIZE
    tasks = [
        BuildTask(
            f"{key.default_path()} from {start}",
            partial(_copy, source, offset, path, start, stop),
        )
        for start, stop in spans(0, size, step)
    ]
    hashes = tuple(span.hash for outcome in runner.run(tasks) for span in outcome.spans)
    dtype = table.dtype.name
    facts = {
        "path": key.default_path(),
        "dtype": dtype,
        "source_dtype": dtype,
        "shape": shape,
        "hashes": hashes,
    }
    info = msgspec.convert(msgspec.structs.asdict(key) | facts, ArrayInfo)
    return Outcome(arrays=(info,), digests={key.default_path(): [table.digest_of(hashes)]})


def _copy(
    source: Path, offset: int, path: Path, start: int, stop: int, context: Context
) -> Outcome:
    hasher, step = BlockHasher(HASH_BLOCK_SIZE), context.budget.chunk_bytes
    with source.open("rb") as reader, path.open("r+b") as writer:
        reader.seek(offset + start)
        writer.seek(DATA_OFFSET + start)
        for first, last in spans(start, stop, step):
            context.workers.stop_if_asked()
            data = reader.read(last - first)
            hasher.update(memoryview(data))
            writer.write(data)
        if reader.tell() != offset + stop:
            raise InputError("it changed while it was being read", file=source)
        writer.flush()
        os.fsync(writer.fileno())
    blocks = zip(spans(start, stop, HASH_BLOCK_SIZE), hasher.hashes(), strict=True)
    written = (
        Span(path=str(path), start=DATA_OFFSET + at, size=end - at, hash=digest, last=False)
        for (at, end), digest in blocks
    )
    return Outcome(spans=tuple(written))
