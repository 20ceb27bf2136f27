"""`stream`: multilevel partitioning in which every step is a pass over a graph on disk.

Nodes gather into clusters of limited size, and the graph of the clusters is clustered in turn. The
smallest graph is cut by annealing. Each level then inherits its parts and is restreamed.
"""

import shutil

import numpy as np

from graphprep.runtime.dtypes import Array, index_dtype
from graphprep.runtime.spill import SpillFile
from graphprep.sampling.keys import make_key
from graphprep.subgraphs.methods import kernels
from graphprep.subgraphs.methods.coarsening import (
    LEAST_SORT_BYTES,
    contract,
    one_way_edges,
    sorting,
    undirected,
)
from graphprep.subgraphs.methods.level import Level, node_spans
from graphprep.subgraphs.methods.loads import NODES, stored_level, total_loads
from graphprep.subgraphs.methods.refine import CLUSTERING, PASSES_TO_COOL, Refiner, scattered
from graphprep.subgraphs.methods.request import PartitionRequest

# A cluster holds at most a 24th of a part, and clustering stops at 64 for each part.
_CLUSTERS_IN_A_PART, _SMALL_ENOUGH = 24, 64
_CLUSTERING_PASSES, _RESOLUTION, _WAITING_ROWS = 3, 4.0, 2**16
_LEAST_SHRINKING = 0.85
_ATTEMPTS, _MELTING = 4, 0.8


def stream(request: PartitionRequest) -> Array:
    manifest = request.dataset.manifest
    most = 2 * manifest.num_edges + manifest.num_nodes
    # A cluster for each node, beside either its size or one of its loads, and the training bits.
    node_bytes = index_dtype(manifest.num_nodes).itemsize + index_dtype(most).itemsize + 1 / 8
    held_bytes = int(manifest.num_nodes * node_bytes)
    request.require_memory(held_bytes + LEAST_SORT_BYTES)

    finest = stored_level(request)
    with sorting(request, held_bytes) as context:
        if one_way_edges(manifest):
            finest = undirected(finest, context)
        refiner, levels = Refiner(request, total_loads(finest), finest.num_edges), [finest]
        while levels[-1].num_nodes > _SMALL_ENOUGH * request.parts:
            clusters = _cluster(levels[-1], refiner.totals, request)
            count = kernels.number_clusters(clusters)
            if count > _LEAST_SHRINKING * len(clusters):
                del clusters
                break
            levels.append(contract(levels[-1], clusters, count, most, context))
            _clusters_file(levels[-1], levels[-2]).append(clusters)
            del clusters

    part = _first_parts(levels[-1], refiner)
    while len(levels) > 1:
        part = _inherit(levels.pop(), levels[-1], part)
        refiner.improve(levels[-1], part)
    refiner.balance(finest, part)
    return part


def _cluster(level: Level, totals: Array, request: PartitionRequest) -> Array:
    """(n,) for each node, some node's ID as the name of its cluster."""
    nodes = int(totals[NODES])
    # A node's size is its mean share of the balanced quantities, in units of one average node.
    scales = nodes / np.maximum(totals, 1) / np.count_nonzero(totals)
    clusters = np.arange(level.num_nodes, dtype=index_dtype(level.num_nodes))
    sizes = np.empty(level.num_nodes, np.float32)
    for first, stop in node_spans(level.num_nodes):
        sizes[first:stop] = (level.loads(first, stop) * scales).sum(axis=1)
    limit, resolution = nodes / request.parts / _CLUSTERS_IN_A_PART, _RESOLUTION / nodes
    waiting, step = np.full((_WAITING_ROWS, 2), -1, np.int64), f"cluster {level.num_nodes:,} nodes"
    for number, chunk in level.passes(_CLUSTERING_PASSES, step, request.progress):
        key = np.uint64(make_key(CLUSTERING, request.seed, level.num_nodes, number))
        rows = waiting if number == _CLUSTERING_PASSES - 1 else waiting[:0]
        kernels.join_clusters(chunk, scales, limit, resolution, key, clusters, sizes, rows)
    return clusters


def _first_parts(level: Level, refiner: Refiner) -> Array:
    """The best of several annealed starts."""

    def attempt(number: int) -> tuple[int, Array]:
        part = scattered(refiner.request, level.num_nodes, number)
        return refiner.anneal(level, part, passes, _MELTING), part

    # A level that would not shrink is worth one longer attempt.
    passes, attempts = refiner.passes(level), _ATTEMPTS
    if passes < PASSES_TO_COOL:
        passes, attempts = passes * _ATTEMPTS, 1
    return min(map(attempt, range(attempts)), key=lambda result: result[0])[1]


def _inherit(coarse: Level, fine: Level, part: Array) -> Array:
    """Each node of `fine` takes its cluster's part. The files of `coarse` are then removed."""
    inherited, clusters = np.empty(fine.num_nodes, part.dtype), _clusters_file(coarse, fine)
    for first, stop in node_spans(fine.num_nodes):
        inherited[first:stop] = part[clusters.read(first, stop)]
    shutil.rmtree(coarse.root)
    return inherited


def _clusters_file(coarse: Level, fine: Level) -> SpillFile:
    return SpillFile(coarse.root / "clusters", index_dtype(fine.num_nodes))
