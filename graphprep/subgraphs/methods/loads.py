"""What parts share evenly: nodes, training nodes and, if asked for, incoming edges."""

import numpy as np

from graphprep.dtypes import Array
from graphprep.store.arrays import read_rows, scan_rows
from graphprep.subgraphs.id_set import IdSet
from graphprep.subgraphs.methods.level import Level, damaged, node_spans
from graphprep.subgraphs.methods.request import PartitionRequest

# The columns of a table of loads. One that does not apply is all zeros.
NODES, TRAINING, EDGES = QUANTITIES = range(3)
NAMES = ("nodes", "training nodes", "edges")
TOLERANCE = 0.05


def stored_level(request: PartitionRequest) -> Level:
    """The dataset's own CSC. It holds a bit for each node."""
    root, manifest = request.dataset.path, request.dataset.manifest
    indptr, indices = (manifest.find("graph", name) for name in ("indptr", "indices"))
    assert indptr is not None and indices is not None
    training = _training_nodes(request)

    def loads(first: int, stop: int) -> Array:
        table = np.zeros((stop - first, len(QUANTITIES)), np.int64)
        table[:, NODES] = 1
        table[training.between(first, stop) - first, TRAINING] = 1
        if request.balance_edges:
            table[:, EDGES] = np.diff(read_rows(root, indptr, first, stop + 1))
        return table

    return Level(root, indptr, indices, None, loads)


def _training_nodes(request: PartitionRequest) -> IdSet:
    dataset = request.dataset
    training, first = IdSet(dataset.num_nodes()), 0
    seeds = {a.type: a for a in dataset.manifest.arrays if (a.split, a.name) == ("train", "seeds")}
    for node_type in dataset.manifest.node_types:
        if info := seeds.get(node_type.name):
            for _, local in scan_rows(dataset.path, info, 2**20):
                if local.min() < 0 or local.max() >= node_type.count:
                    raise damaged(dataset.path / info.path)
                training.add(local.astype(np.int64).ravel() + first)
        first += node_type.count
    return training


def sum_loads(level: Level, groups: Array, sums: Array, quantity: int) -> Array:
    """Add one quantity of each node to `sums[groups[node]]`."""
    for first, stop in node_spans(level.num_nodes):
        np.add.at(
            sums, groups[first:stop], level.loads(first, stop)[:, quantity].astype(sums.dtype)
        )
    return sums


def total_loads(level: Level) -> Array:
    """(C,) int64."""
    sums = [level.loads(*span).sum(axis=0) for span in node_spans(level.num_nodes)]
    return np.asarray(np.sum(sums, axis=0))


def part_loads(level: Level, part: Array, parts: int) -> Array:
    """(parts, C) int64."""
    sums = [sum_loads(level, part, np.zeros(parts, np.int64), q) for q in QUANTITIES]
    return np.stack(sums, axis=1)


def limits(totals: Array, parts: int, tolerance: float = TOLERANCE) -> Array:
    """(2, C) int64: the least and most that a part may hold. A mean may always be rounded."""
    slack = totals * round(tolerance * 1000) // 1000
    least = np.minimum(-((slack - totals) // parts), totals // parts)
    most = np.maximum((totals + slack) // parts, -(-totals // parts))
    return np.stack([least, most])


def uneven(held: Array) -> list[int]:
    """The quantities of which some part holds too little or too much."""
    least, most = limits(held.sum(axis=0), len(held))
    return [q for q in QUANTITIES if held[:, q].min() < least[q] or held[:, q].max() > most[q]]
