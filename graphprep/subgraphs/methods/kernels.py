"""The loops that touch every edge. Chunks are `Columns`; C counts the balanced quantities.

An unsigned index spares numba its test for a negative one.
"""

import numpy as np

from graphprep.runtime.dtypes import Array
from graphprep.runtime.jit import inline, kernel, prefetch
from graphprep.sampling.kernels.common import AHEAD, derive, draw, u64
from graphprep.subgraphs.methods.level import Columns
from graphprep.subgraphs.methods.loads import TRAINING

# Quantiles of the Gumbel distribution: the best score after adding one is a softmax draw.
_NOISE = -np.log(-np.log((np.arange(256) + 0.5) / 256))


@inline
def _tie_break(salt: np.uint64, cluster: int) -> float:
    """Less than half an edge."""
    return float(derive(salt, cluster) & u64(1023)) / 2048


@inline
def _merge_votes(
    found: Array, ties: Array, count: int, slots: Array, homes: Array, sizes: Array
) -> int:
    """Sum `ties` by `found`, in place, and return how many are distinct.

    `slots` is a hash table, empty before and after. Few votes use only its start, to stay in cache.
    """
    distinct, mask = 0, 3
    while mask < 4 * count and 2 * mask < len(slots):
        mask = 2 * mask + 1
    for item in range(count):
        cluster, weight = found[item], ties[item]
        slot = (np.int64(cluster) * 0x9E3779B1 >> 20) & mask
        while slots[u64(slot)] >= 0 and found[u64(slots[u64(slot)])] != cluster:
            slot = (slot + 1) & mask
        if slots[u64(slot)] >= 0:
            ties[u64(slots[u64(slot)])] += weight
            continue
        prefetch(sizes, np.int64(cluster))
        slots[u64(slot)], homes[u64(distinct)] = distinct, slot
        found[u64(distinct)], ties[u64(distinct)] = cluster, weight
        distinct += 1
    for item in range(distinct):
        slots[u64(homes[item])] = -1
    return distinct


@kernel
def join_clusters(
    chunk: Columns,
    scales: Array,
    limit: float,
    resolution: float,
    key: np.uint64,
    clusters: Array,
    sizes: Array,
    waiting: Array,
) -> None:
    """Move each node to the cluster with room to which it has most edges. O(m).

    A node's size is its loads times `scales` (C,), and no cluster grows past `limit`. As in
    modularity, `resolution` discounts the edges that a large cluster gets by chance. `clusters` and
    `sizes` are (N,). If `waiting` (W, 2) has rows, nodes left alone gather by the full cluster that
    they would have joined, and isolated nodes with each other.
    """
    first, offsets, neighbours, weights, loads = chunk
    most = np.max(offsets[1:] - offsets[:-1]) + 1
    found, ties = np.empty(most, clusters.dtype), np.empty(most, np.int64)
    slots, homes = np.full(4 << int(np.log2(most)), -1, np.int32), np.empty(most, np.int32)
    for at in range(len(loads)):
        node, count, inside, degree = first + at, 0, 0, 0
        own, size = clusters[node], 0.0
        for edge in range(offsets[at], offsets[at + 1]):
            prefetch(clusters, np.int64(neighbours[u64(min(edge + AHEAD, len(neighbours) - 1))]))
            neighbour = neighbours[u64(edge)]
            weight = (weights[u64(edge)] if len(weights) else 1) * (neighbour != node)
            cluster = clusters[u64(neighbour)]
            found[u64(count)], ties[u64(count)] = cluster, weight
            count += cluster != own
            inside += weight * (cluster == own)
            degree += weight
        for quantity in range(len(scales)):
            size += loads[at, quantity] * scales[quantity]
        salt, others = derive(key, node), sizes[own] - size
        best, best_score = own, 0.0
        if inside:
            best_score = inside - resolution * degree * others + _tie_break(salt, own)
        # After the first pass most nodes end here: all their other edges could not outvote it.
        if best_score > degree - inside + 0.5:
            continue

        sizes[own], favourite, strongest = others, -1, 0
        for item in range(_merge_votes(found, ties, count, slots, homes, sizes)):
            cluster, tie = found[item], ties[item]
            if tie > strongest:
                favourite, strongest = cluster, tie
            if tie + 0.5 > best_score and sizes[u64(cluster)] + size <= limit:
                score = tie - resolution * degree * sizes[u64(cluster)] + _tie_break(salt, cluster)
                if score > max(best_score, 0):
                    best, best_score = cluster, score
        if len(waiting) and best == own and sizes[own] < 1e-3 * size:
            row = waiting[(favourite + 1) % len(waiting)]
            if row[0] == favourite and row[1] >= 0 and sizes[row[1]] + size <= limit:
                best = row[1]
            row[0], row[1] = favourite, best
        clusters[node] = best
        sizes[best] += size


@kernel
def number_clusters(clusters: Array) -> int:
    """Renumber (N,) in place, from 0 and in the same order. Returns how many; O(N).

    By first appearance, the largest clusters would all fall into the sort's first bucket.
    """
    numbers, count = np.zeros_like(clusters), 0
    for node in range(len(clusters)):
        numbers[clusters[node]] = 1
    for name in range(len(clusters)):
        numbers[name], count = count, count + numbers[name]
    for node in range(len(clusters)):
        clusters[node] = numbers[clusters[node]]
    return count


@kernel
def between_clusters(clusters: Array, sources: Array, destinations: Array, weights: Array) -> Array:
    """Those of (m,) edges that join two clusters, as an `EdgeList`'s chunk. O(m)."""
    edges, count = np.zeros((len(sources), 4 if len(weights) else 2), np.int64), 0
    for at in range(len(sources)):
        prefetch(clusters, np.int64(sources[min(at + AHEAD, len(sources) - 1)]))
        source, destination = clusters[sources[at]], clusters[destinations[at]]
        edges[count, 0], edges[count, 1] = source, destination
        if len(weights):
            edges[count, 3] = weights[at]
        count += source != destination
    return edges[:count]


@kernel
def sum_repeats(indices: Array, weights: Array, columns: Array) -> int:
    """Merge the repeats in a `Slice`'s (m,) arrays, in place. Returns the edges left; O(m)."""
    count = 0
    for column in range(len(columns)):
        start = columns[column, 1]
        stop = columns[column + 1, 1] if column + 1 < len(columns) else len(indices)
        columns[column, 1] = count
        for at in range(start, stop):
            if at > start and indices[at] == indices[count - 1]:
                weights[count - 1] += weights[at]
            else:
                indices[count], weights[count] = indices[at], weights[at]
                count += 1
    return count


@inline
def _excess(load: int, least: int, most: int) -> float:
    return float(max(load - most, least - load, 0))


@kernel
def move_nodes(
    chunk: Columns,
    band: Array,
    stiffness: Array,
    temperature: float,
    key: np.uint64,
    part: Array,
    held: Array,
) -> int:
    """Move each node to the part that scores best. Returns the weight of the edges left cut.

    The score is the weight of its edges into the part, plus noise, less `stiffness` (C,) times the
    square of any load outside `band` (2, C). `part` is (N,) and `held` (K, C). O(m), for any K.
    """
    first, offsets, neighbours, weights, loads = chunk
    ties, near, cut = np.zeros(len(held), np.int64), np.empty(len(held) + 1, np.int64), 0
    for at in range(len(loads)):
        node, count, degree, squares = first + at, 0, 0, 0.0
        for edge in range(offsets[at], offsets[at + 1]):
            prefetch(part, np.int64(neighbours[u64(min(edge + AHEAD, len(neighbours) - 1))]))
            neighbour = neighbours[u64(edge)]
            if neighbour != node:
                other, weight = part[u64(neighbour)], weights[u64(edge)] if len(weights) else 1
                near[u64(count)] = other
                count += ties[other] == 0
                ties[other] += weight
                degree += weight
                squares += float(weight) * weight
        own, salt = np.int64(part[node]), derive(key, node)
        # A part that no neighbour is in may still be the one with room.
        near[count] = draw(salt, 0, len(held))
        count += ties[near[count]] == 0

        heat = temperature * np.sqrt(squares)
        best, best_score = own, ties[own] + heat * _NOISE[salt & u64(255)]
        leaving = 0.0
        for q in range(len(stiffness)):
            after = _excess(held[own, q] - loads[at, q], band[0, q], band[1, q])
            leaving += stiffness[q] * (
                after**2 - _excess(held[own, q], band[0, q], band[1, q]) ** 2
            )
        for item in range(count):
            other = near[item]
            score = ties[other] + heat * _NOISE[derive(salt, item + 1) & u64(255)] - leaving
            for q in range(len(stiffness)):
                after = _excess(held[other, q] + loads[at, q], band[0, q], band[1, q])
                before = _excess(held[other, q], band[0, q], band[1, q])
                score -= stiffness[q] * (after**2 - before**2)
            if other != own and score > best_score:
                best, best_score = other, score
        cut += degree - ties[best]
        for item in range(count):
            ties[near[item]] = 0
        if best != own:
            part[node] = best
            for q in range(len(stiffness)):
                held[own, q] -= loads[at, q]
                held[best, q] += loads[at, q]
    return cut


@kernel
def force_balance(chunk: Columns, quantity: int, band: Array, part: Array, held: Array) -> None:
    """Move nodes to the lightest part, whatever it cuts, while `quantity` is outside `band`.

    `quantity` counts 0 or 1 for a node. Training nodes stay inside their band. O(n + K * moves).
    """
    least, most, lightest = band[0, quantity], band[1, quantity], np.argmin(held[:, quantity])
    for at in range(len(chunk.loads)):
        own, loads = part[chunk.first + at], chunk.loads[at]
        wanted = held[own, quantity] > (least if held[lightest, quantity] < least else most)
        allowed = (quantity == TRAINING or not loads[TRAINING]) or (
            held[own, TRAINING] > band[0, TRAINING] and held[lightest, TRAINING] < band[1, TRAINING]
        )
        if loads[quantity] and wanted and allowed:
            part[chunk.first + at] = lightest
            for q in range(len(loads)):
                held[own, q] -= loads[q]
                held[lightest, q] += loads[q]
            lightest = np.argmin(held[:, quantity])
