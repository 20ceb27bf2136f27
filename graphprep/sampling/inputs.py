"""Checks of what callers pass in, shared by blocks, the loader and walks."""

from collections.abc import Mapping, Sequence
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import InputError
from graphprep.sampling.device import to_host
from graphprep.sampling.keys import MAX_COUNTER
from graphprep.sampling.topology import type_offsets
from graphprep.store.dataset import StoredDataset, checked_ids, look_up

# One number for all of a node's edges, or one for each edge type by name.
Fanout = int | Mapping[str, int]
# Keeps the edge count of any batch within 64 bits.
MAX_FANOUT_WITH_REPLACEMENT = 2**24


def checked_integer(value: object, what: str, least: int = 0, most: int = MAX_COUNTER) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{what} must be an integer, not {value!r}")
    if int(value) < least:
        raise InputError(f"{what} must be at least {least}, not {value}")
    if int(value) > most:
        raise InputError(f"{what} must be at most {most:,}, not {value}")
    return int(value)


def node_type_id(dataset: StoredDataset, node_type: str | None) -> int:
    if node_type is not None:
        ids = {name: number for number, name in enumerate(dataset.node_types)}
        return look_up(ids, node_type, "node type")
    if len(dataset.node_types) != 1:
        raise InputError(f"a node type is needed; there are: {', '.join(dataset.node_types)}")
    return 0


def edge_type_id(dataset: StoredDataset, edge_type: str) -> int:
    ids = {name: number for number, name in enumerate(dataset.edge_types)}
    return look_up(ids, edge_type, "type of edge")


def global_ids(dataset: StoredDataset, ids: ArrayLike, node_type: str | None) -> Array:
    """A new array of the global IDs of nodes of one type, in the dtype of `indices`."""
    type_id = node_type_id(dataset, node_type)
    name = dataset.node_types[type_id]
    try:
        values = to_host(ids)
    except ValueError as error:
        raise InputError(f"node IDs must be a flat list of integers: {error}") from error
    if values.ndim != 1:
        raise InputError(f"node IDs must be a flat list, not of shape {values.shape}")
    local = checked_ids(values, dataset.num_nodes(name), name)
    nodes: Array = local + type_offsets(dataset)[type_id]
    return nodes.astype(dataset.graph.indices.dtype)


def fanout_tables(dataset: StoredDataset, fanouts: Sequence[Fanout], replace: bool) -> list[Array]:
    """For each hop, either one fanout for all edges or one for each edge type ID."""
    if isinstance(fanouts, str) or not isinstance(fanouts, Sequence | np.ndarray):
        raise InputError(f"fanouts must be a list such as [15, 10], not {fanouts!r}")
    if not len(fanouts):
        raise InputError("fanouts must list at least one hop")
    most = MAX_FANOUT_WITH_REPLACEMENT if replace else MAX_COUNTER
    tables = []
    for fanout in fanouts:
        if isinstance(fanout, Mapping):
            table = np.zeros(max(len(dataset.edge_types), 1), np.int64)
            for name, value in fanout.items():
                table[edge_type_id(dataset, name)] = checked_integer(value, "a fanout", -1, most)
        else:
            table = np.array([checked_integer(fanout, "a fanout", -1, most)], np.int64)
        tables.append(table)
    return tables
