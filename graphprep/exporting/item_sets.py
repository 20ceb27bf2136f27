"""Splits as GraphBolt's item sets: seeds, labels and indexes, a bounded piece at a time."""

from collections.abc import Iterator, Mapping

import numpy as np

from graphprep.dtypes import Array
from graphprep.exporting.columns import Column, columns_of, squeezed
from graphprep.store.dataset import Dataset
from graphprep.store.manifest import TRIPLES

# A node or edge type, and more rows for each of its set's arrays.
Piece = tuple[str, dict[str, Array]]
Columns = Mapping[str, Column]

# OGB's names for the two ends of the links, and for the negatives that replace each end.
_ENDS = (("source_node", "target_node"), ("head", "tail"))
_NEGATIVES = {"target_node_neg": 1, "tail_neg": 1, "source_node_neg": 0, "head_neg": 0}


def split_columns(dataset: Dataset, split: str) -> dict[str, dict[str, Column]]:
    found: dict[str, dict[str, Column]] = {}
    for info in dataset.manifest.arrays:
        if info.split == split and info.encoding == "plain":
            found.setdefault(info.type or "", {})[info.name] = Column(dataset, info)
    return found


def lists_items(dataset: Dataset, split: str) -> bool:
    """False where the answers are hidden, as in WikiKG90Mv2's test sets."""
    return any(_positives(columns) for columns in split_columns(dataset, split).values())


def mapped_seeds(dataset: Dataset, split: str, type: str, columns: Columns) -> Column | None:
    """The stored array that is a set's `seeds` as it stands, if there is one."""
    has_negatives = type not in dataset.node_types and _negatives(split, columns)
    return None if has_negatives or type == TRIPLES else columns.get("seeds", columns.get("edge"))


def pieces(
    dataset: Dataset, split: str, type: str, columns: Columns, chunk_bytes: int
) -> Iterator[Piece]:
    if not _positives(columns):
        return
    for column in columns.values():
        column.verified()
    if type in dataset.node_types:
        yield from _nodes(dataset, type, columns["seeds"], chunk_bytes)
        return
    for relations, arrays in _links(split, columns, chunk_bytes):
        if relations is None:
            yield type, arrays
            continue
        order = np.argsort(relations, kind="stable")
        numbers, starts = np.unique(relations[order], return_index=True)
        for number, rows in zip(numbers, np.split(order, starts[1:]), strict=False):
            yield dataset.edge_types[number], {name: part[rows] for name, part in arrays.items()}


def _nodes(dataset: Dataset, type: str, seeds: Column, chunk_bytes: int) -> Iterator[Piece]:
    label = columns_of(dataset, "node_data", type).get("label")
    step = max(chunk_bytes // max(label.row_bytes if label else 0, 8), 1)
    for start in range(0, max(len(seeds), 1), step):
        ids = seeds.read(start, start + step)
        labels = {"labels": squeezed(_gather(label, ids, step))} if label is not None else {}
        yield type, {"seeds": ids} | labels


def _gather(column: Column, ids: Array, step: int) -> Array:
    """Without a mapping, whose pages would count against the budget."""
    rows = np.empty((len(ids), *column.info.shape[1:]), column.dtype)
    blocks = ids // step
    for block in np.unique(blocks).tolist():
        inside = blocks == block
        rows[inside] = column.read(block * step, (block + 1) * step)[ids[inside] - block * step]
    return rows


def _positives(columns: Columns) -> list[str]:
    forms = (("seeds",), ("edge",), ("hrt",), ("hr", "t"), *_ENDS)
    return next((list(form) for form in forms if all(name in columns for name in form)), [])


def _negatives(split: str, columns: Columns) -> list[str]:
    # GraphBolt's negative samplers take every training seed for a positive.
    return [name for name in ("edge_neg", *_NEGATIVES) if name in columns and split != "train"]


def _links(
    split: str, columns: Columns, chunk_bytes: int
) -> Iterator[tuple[Array | None, dict[str, Array]]]:
    """Rows of the set, with their relations if those are mixed."""
    negatives = _negatives(split, columns)
    step = max(chunk_bytes // 16, 1)
    if not negatives:
        # A set that came from GraphBolt may have kept its own labels and indexes.
        kept = {name: columns[name] for name in ("labels", "indexes") if name in columns}
        for start, pairs, relations in _pairs(columns, step):
            rows = {name: column.read(start, start + step) for name, column in kept.items()}
            yield relations, {"seeds": pairs} | rows
    elif "edge_neg" in negatives:
        # All positives are ranked against the same negatives: one query.
        for _, pairs, relations in _pairs(columns, step):
            yield relations, _scored(pairs, np.ones(len(pairs)), np.zeros(len(pairs)))
        for pairs in columns["edge_neg"].chunks(chunk_bytes // 2):
            yield None, _scored(pairs, np.zeros(len(pairs)), np.zeros(len(pairs)))
    else:
        for side, name in enumerate(negatives):
            yield from _queries(columns, name, side * len(columns[name]), step)


def _queries(
    columns: Columns, name: str, first_query: int, step: int
) -> Iterator[tuple[Array | None, dict[str, Array]]]:
    """Each link, then its own negatives."""
    width = 1 + int(np.prod(columns[name].info.shape[1:]))
    for start, pairs, relations in _pairs(columns, max(step // width, 1)):
        count = len(pairs)
        seeds = pairs[:, None].repeat(width, axis=1)
        others = columns[name].read(start, start + count)
        seeds[:, 1:, _NEGATIVES[name]] = others.reshape(count, width - 1)
        labels = np.tile(np.arange(width) == 0, count)
        indexes = (first_query + start + np.arange(count)).repeat(width)
        scored = _scored(seeds.reshape(-1, 2), labels, indexes)
        yield None if relations is None else relations.repeat(width), scored


def _pairs(columns: Columns, step: int) -> Iterator[tuple[int, Array, Array | None]]:
    """(first row, (source, destination) pairs, relations)."""
    names = _positives(columns)
    for start in range(0, max(len(columns[names[0]]), 1), step):
        table = np.column_stack([columns[name].read(start, start + step) for name in names])
        relations = table[:, 1] if table.shape[1] == 3 else None
        if "relation" in columns and columns["relation"].info.type == TRIPLES:
            relations = columns["relation"].read(start, start + step).reshape(-1)
        yield start, table.take([0, -1], axis=1), relations


def _scored(seeds: Array, labels: Array, indexes: Array) -> dict[str, Array]:
    return {
        "seeds": seeds,
        "labels": labels.astype(np.float32),
        "indexes": indexes.astype(np.int64),
    }
