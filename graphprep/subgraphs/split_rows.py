"""The rows of the parent's splits, each with the nodes that it names."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from graphprep.dtypes import Array
from graphprep.store.manifest import TRIPLES, ArrayInfo, Manifest, endpoints
from graphprep.store.splits import LINK_KEYS, TYPED_BY, is_link_split
from graphprep.subgraphs.reader import ParentReader

# Arrays that have a row for each member of a split.
Group = list[ArrayInfo]
SHARED_NEGATIVES = "edge_neg"
_SIDES = ("source", "destination")


@dataclass(frozen=True, eq=False)
class End:
    """A column of node IDs in one of a split's arrays."""

    array: str
    column: int
    node_types: Array
    # Global IDs.
    nodes: Array


@dataclass(frozen=True, eq=False)
class SplitBatch:
    arrays: dict[str, Array]
    # Sources come before destinations, so the last end decides which part owns a row.
    ends: list[End]
    edge_types: Array | None


def holds_nodes(info: ArrayInfo) -> bool:
    return bool(set(_meanings(info)) & set(_SIDES))


def split_groups(manifest: Manifest) -> list[Group]:
    """The arrays that can be cut."""
    groups: dict[tuple[object, ...], Group] = {}
    for info in manifest.arrays:
        per_link = info.name.endswith("_neg") and info.name != SHARED_NEGATIVES
        if info.role == "split" and not (per_link and holds_nodes(info)):
            key = (info.split, info.type, info.name == SHARED_NEGATIVES)
            groups.setdefault(key, []).append(info)
    return [group for group in groups.values() if any(map(holds_nodes, group))]


def split_batches(parent: ParentReader, group: Group) -> Iterator[SplitBatch]:
    step = parent.rows_at_once(group)
    for first in range(0, group[0].shape[0], step):
        yield _batch(parent, group, {i.name: parent.read(i, first, first + step) for i in group})


def _meanings(info: ArrayInfo) -> tuple[str, ...]:
    if is_link_split(info):
        return LINK_KEYS.get(info.name, ())
    return ("destination",) if info.name == "seeds" else ()


def _batch(parent: ParentReader, group: Group, arrays: dict[str, Array]) -> SplitBatch:
    columns: dict[str, list[tuple[ArrayInfo, int, Array]]] = {}
    count, owner, dataset = len(arrays[group[0].name]), group[0].type or "", parent.dataset
    for info in group:
        if meanings := _meanings(info):
            for place, ids in enumerate(arrays[info.name].reshape(count, -1).T):
                columns.setdefault(meanings[place % len(meanings)], []).append((info, place, ids))

    def checked(info: ArrayInfo, ids: Array, limit: int | Array) -> Array:
        if ids.min() < 0 or (ids >= limit).any():
            raise parent.damaged(info, "it holds an ID that is out of range")
        return ids.astype(np.int64)

    edge_types = None
    if owner in dataset.edge_types:
        edge_types = np.full(count, dataset.edge_types.index(owner))
    elif owner == TRIPLES and "relation" in columns:
        info, _, ids = columns["relation"][0]
        edge_types = checked(info, ids, len(dataset.edge_types))
    ends = []
    for side, meaning in enumerate(_SIDES):
        for info, place, ids in columns.get(meaning, ()):
            if owner != TRIPLES:
                types = np.full(count, dataset.node_types.index(endpoints(owner)[side]))
            elif (typed_by := TYPED_BY.get(info.name, "")) in arrays:
                types = checked(info, arrays[typed_by].reshape(count), len(dataset.node_types))
            else:
                types = (
                    np.zeros(count, int) if edge_types is None else parent.ends[edge_types, side]
                )
            nodes = checked(info, ids, parent.node_counts[types]) + parent.node_offsets[types]
            ends.append(End(info.name, place, types, nodes))
    return SplitBatch(arrays, ends, edge_types)
