"""`--raw`: the source is read again and compared with what is stored, without the builder."""

from functools import partial

import numpy as np

from graphprep.dtypes import Array
from graphprep.sources.ids import Ids
from graphprep.sources.source import Source
from graphprep.sources.table import Table
from graphprep.store.manifest import ArrayInfo, ArrayKey
from graphprep.validation.report import Fault
from graphprep.validation.subject import Subject


def check_raw_counts(subject: Subject, source: Source) -> str:
    manifest = subject.manifest
    stored_keys = {info.key for info in manifest.arrays if info.role != "graph"}
    offsets = _graph_offsets(source)
    comparisons = {
        "nodes": ({t.name: t.count for t in manifest.node_types}, source.node_counts),
        "edge rows": (
            {t.name: t.source_rows for t in manifest.edge_types if not t.reverse_of},
            {name: relation.rows for name, relation in source.relations.items()},
        ),
    }
    for what, (stored, raw) in comparisons.items():
        if stored != raw:
            raise Fault(f"the dataset has the {what} {stored}, and the source {raw}")
    for key in stored_keys ^ {*source.columns, *source.splits, *offsets}:
        place = "dataset" if key in stored_keys else "source"
        raise Fault(f"{key.label()} is only in the {place}")
    for key, expected in offsets.items():
        if not np.array_equal(subject.read(subject.required(key.role, key.name)), expected):
            raise Fault(f"{key.label()} differs from the sizes of the source's graphs")
    return "the same types, counts, columns and splits"


def _graph_offsets(source: Source) -> dict[ArrayKey, Array]:
    if source.graphs is None:
        return {}
    offsets = {"node_offset": source.graphs.nodes, "edge_offset": source.graphs.edges}
    return {ArrayKey(role="graph_data", name=name): values for name, values in offsets.items()}


def check_raw_columns(subject: Subject, source: Source) -> str:
    compared = [info for info in subject.manifest.arrays if info.key in source.columns]
    for info in compared:
        column = source.columns[info.key]
        # Text may hold integers throughout; otherwise a float is stored as `ogb` gives it.
        floats = column.table.dtype or np.dtype(column.text_float)
        if np.dtype(info.dtype).kind == "f" and info.dtype != floats:
            raise Fault(f"{info.path} is {info.dtype}, and the source {floats}")
        _compare(subject, info, column.table, column.table.row_shape)
    return f"every value of {', '.join(info.label() for info in compared) or 'no column'}"


def check_raw_splits(subject: Subject, source: Source) -> str:
    for info in subject.with_role("split"):
        _compare(subject, info, source.splits[info.key], ())
    return "every seed, in order"


def check_raw_hash(subject: Subject, source: Source) -> str:
    if (found := source.content_hash()) != subject.manifest.source_hash:
        raise Fault(f"the source's content hash is {found}, not {subject.manifest.source_hash}")
    return found


def _compare(
    subject: Subject, info: ArrayInfo, raw: Table | Ids, row_shape: tuple[int, ...]
) -> None:
    if info.shape[1:] != row_shape:
        raise Fault(f"{info.path} has rows of shape {info.shape[1:]}, and the source {row_shape}")
    floats = np.dtype(info.dtype).kind == "f"
    compare = partial(_compare_rows, subject, info)
    rows = sum(subject.scanner.scan(raw, f"compare {info.label()}", compare, floats=floats))
    # A column may have rows for added loops; the shapes check has accounted for those.
    if info.role == "split" and rows != info.shape[0]:
        raise Fault(f"{info.path} has {info.shape[0]:,} rows, and the source {rows:,}")


def _compare_rows(subject: Subject, info: ArrayInfo, raw: Array, first_row: int) -> int:
    stored = subject.read(info, first_row, first_row + len(raw))
    if len(stored) < len(raw):
        raise Fault(f"{info.path} has fewer rows than the source")
    expected = as_stored(raw, info).reshape(stored.shape)
    if stored.dtype.kind == "f":
        # By bits, so that NaN equals NaN and -0 differs from 0.
        bits = f"u{stored.itemsize}"
        different = stored.view(bits) != expected.view(bits)
    else:
        different = stored != expected
    if different.any():
        row = first_row + int(np.argwhere(different)[0, 0])
        values = f"{stored[different][0]}, and the source has {expected[different][0]}"
        raise Fault(f"{info.path}: row {row:,} has {values}")
    return len(raw)


def as_stored(values: Array, info: ArrayInfo) -> Array:
    """Source values as the manifest says they are kept. Integers are never narrowed here."""
    if np.dtype(info.dtype).kind == "f":
        with np.errstate(over="ignore"):
            return values.astype(info.dtype, copy=False)
    expected = values
    for text, stored in info.replaced.items():
        expected = np.where(
            np.isnan(values) if text == "nan" else values == int(text), stored, expected
        )
    return expected
