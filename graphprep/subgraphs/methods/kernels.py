"""The loops that touch every edge. Chunks are `Columns`; C counts the balanced quantities."""

import numpy as np

from graphprep.dtypes import Array
from graphprep.jit import inline, kernel, prefetch
from graphprep.sampling.kernels.common import AHEAD, derive, draw, u64
from graphprep.subgraphs.methods.level import Columns
from graphprep.subgraphs.methods.loads import TRAINING

# Quantiles of the Gumbel distribution: the best score after adding one is a softmax draw.
_NOISE = -np.log(-np.log((np.arange(256) + 0.5) / 256))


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
    # A hash table of the clusters around one node. Few edges use only its start, to stay in cache.
    most = np.max(offsets[1:] - offsets[:-1])
    slots = np.full(4 << int(np.log2(most + 1)), -1, np.int32)
    found, ties = np.empty(most, clusters.dtype), np.empty(most, np.int64)
    homes = np.empty(most, np.int32)
    for at in range(len(loads)):
        node, count, degree, mask = first + at, 0, 0, 3
        while mask < 4 * (offsets[at + 1] - offsets[at]) and 2 * mask < len(slots):
            mask = 2 * mask + 1
        for edge in range(offsets[at], offsets[at + 1]):
            prefetch(clusters, np.int64(neighbours[min(edge + AHEAD, len(neighbours) - 1)]))
            if neighbours[edge] == node:
                continue
            cluster, weight = clusters[u64(neighbours[edge])], weights[edge] if len(weights) else 1
            slot = (np.int64(cluster) * 0x9E3779B1 >> 20) & mask
            while slots[slot] >= 0 and found[slots[slot]] != cluster:
                slot = (slot + 1) & mask
            if slots[slot] < 0:
                prefetch(sizes, np.int64(cluster))
                slots[slot], found[count], homes[count], ties[count] = count, cluster, slot, 0
                count += 1
            ties[slots[slot]] += weight
            degree += weight

        own, size = clusters[node], 0.0
        for quantity in range(len(scales)):
            size += loads[at, quantity] * scales[quantity]
        sizes[own] -= size
        best, best_score, favourite, strongest, salt = own, 0.0, -1, 0, derive(key, node)
        for item in range(count):
            slots[homes[item]], cluster = -1, found[item]
            if ties[item] > strongest:
                favourite, strongest = cluster, ties[item]
            if ties[item] + 1 > best_score and (cluster == own or sizes[cluster] + size <= limit):
                score = ties[item] - resolution * degree * sizes[cluster]
                score += draw(salt, item, 1024) / 2048  # breaks ties
                if score > best_score:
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
    """Renumber (N,) in place, from 0 in order of first appearance. Returns how many; O(N)."""
    numbers, count = np.full_like(clusters, -1), 0
    for node in range(len(clusters)):
        if numbers[clusters[node]] < 0:
            numbers[clusters[node]] = count
            count += 1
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
            prefetch(part, np.int64(neighbours[min(edge + AHEAD, len(neighbours) - 1)]))
            if neighbours[edge] != node:
                other, weight = part[u64(neighbours[edge])], weights[edge] if len(weights) else 1
                near[count] = other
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
