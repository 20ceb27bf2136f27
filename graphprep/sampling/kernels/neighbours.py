"""Choosing each node's incoming edges: the twin of neighbours.cu.

A run is the part of a column to which one fanout applies: the edges of one type, or with
`num_types == 0` the whole column. The weight of position p is `sums[p + 1] - sums[p]`.
"""

from typing import Any

import numpy as np

from graphprep.runtime.dtypes import Array
from graphprep.runtime.jit import inline, kernel, prefetch
from graphprep.sampling.kernels.common import (
    AHEAD,
    derive,
    draw,
    end_of_type,
    is_column,
    report,
    segment_of,
)
from graphprep.sampling.topology import BAD_COLUMN, BAD_EDGE_TYPE, BAD_SOURCE


@inline
def floyd_is_cheaper(size: int, degree: int) -> bool:
    """Floyd's algorithm compares size^2 / 2 pairs; a scan draws once for each edge of the run."""
    return size < 16 or size // 16 <= degree // size


@inline
def weight_between(sums: Array, start: int, stop: int) -> Any:
    return np.int64(sums[stop] - sums[start])


@inline
def sample_size(
    start: int, stop: int, fanout: int, replace: int, weighted: int, sums: Array
) -> int:
    repeats = replace != 0 and fanout > 0
    wanted = stop - start if fanout < 0 else 1 if repeats else fanout
    found = 0
    if weighted:
        while start < stop and found < wanted:
            found += sums[start + 1] != sums[start]
            start += 1
    else:
        found = min(wanted, stop - start)
    return found * fanout if repeats else found


@inline
def pick_uniform(
    picks: Array, first: int, size: int, start: int, stop: int, repeats: bool, key: Any
) -> None:
    degree = stop - start
    if repeats:
        for n in range(size):
            picks[first + n] = start + draw(key, n, degree)
    elif size == degree:
        for n in range(size):
            picks[first + n] = start + n
    elif floyd_is_cheaper(size, degree):
        for n in range(size):
            newest = degree - size + n
            pick = start + draw(key, n, newest + 1)
            taken = False
            for earlier in range(first, first + n):
                taken |= picks[earlier] == pick
            picks[first + n] = start + newest if taken else pick
    else:
        seen = n = 0
        while n < size:
            if draw(key, seen, degree - seen) < size - n:
                picks[first + n] = start + seen
                n += 1
            seen += 1


@inline
def edge_at(sums: Array, start: int, stop: int, point: int) -> int:
    """The edge that covers `point` when the run's weights are laid end to end."""
    low, high = start, stop
    while high - low > 1:
        middle = (low + high) >> 1
        if weight_between(sums, start, middle) <= point:
            low = middle
        else:
            high = middle
    return low


@inline
def pick_weighted(
    picks: Array, size: int, start: int, stop: int, repeats: bool, every: bool, sums: Array,
    key: Any,
) -> None:  # fmt: skip
    left = weight_between(sums, start, stop)
    if repeats:
        for n in range(size):
            picks[n] = edge_at(sums, start, stop, draw(key, n, left))
    elif every:
        n = 0
        for position in range(start, stop):
            if sums[position + 1] != sums[position]:
                picks[n] = position
                n += 1
    else:
        # The picks stay sorted, so that a point in the weight left can step over them in turn.
        for n in range(size):
            point, place = draw(key, n, left), 0
            while place < n and weight_between(sums, start, picks[place]) <= point:
                point += weight_between(sums, picks[place], picks[place] + 1)
                place += 1
            for later in range(n, place, -1):
                picks[later] = picks[later - 1]
            pick = edge_at(sums, start, stop, point)
            picks[place] = pick
            left -= weight_between(sums, pick, pick + 1)


@kernel
def count_edges(
    count: int, nodes: Array, indptr: Array, types: Array, num_types: int, fanouts: Array,
    replace: int, weighted: int, sums: Array, num_edges: int, counts: Array, faults: Array,
) -> None:  # fmt: skip
    """Write how many edges node i gets to `counts[i + 1]`, and check all that `pick_edges` reads.

    nodes: (count,), each in range. indptr: (N + 1,). types: (E,) unless `num_types` is 0.
    fanouts: (max(num_types, 1),). sums: (E + 1,) if weighted. counts: (count + 1,) of zeros.
    Costs O(log degree) a run; with weights, a scan until enough of them are positive.
    """
    for i in range(count):
        prefetch(indptr, nodes[min(i + AHEAD, count - 1)])
        node = nodes[i]
        start: Any = np.int64(indptr[node])
        stop: Any = np.int64(indptr[node + 1])
        if not is_column(start, stop, num_edges):
            report(faults, BAD_COLUMN, node)
            continue
        total = 0
        while start < stop:
            edge_type = types[start] if num_types else 0
            if num_types and not 0 <= edge_type < num_types:
                report(faults, BAD_EDGE_TYPE, start)
                break
            end = end_of_type(types, start + 1, stop, edge_type) if num_types else stop
            total += sample_size(start, end, fanouts[edge_type], replace, weighted, sums)
            start = end
        counts[i + 1] = total


@kernel
def pick_edges(
    count: int, nodes: Array, indptr: Array, types: Array, num_types: int, fanouts: Array,
    replace: int, weighted: int, sums: Array, batches: int, node_bounds: Array, keys: Array,
    offsets: Array, positions: Array, block_indptr: Array,
) -> None:  # fmt: skip
    """Write the CSC positions of node i's edges to `positions[offsets[i]:offsets[i + 1]]`.

    The first arrays are those of `count_edges`, and offsets is the running sum of its counts.
    node_bounds: (batches + 1,), where each batch's nodes begin. keys: (batches,).
    block_indptr: (count + batches,) of zeros; receives the batches' indptr arrays end to end.
    k picks from a run of d cost O(min(k^2, d)), or O(k) with replacement. Weights make that
    O(k^2 + k log d), or O(k log d) with replacement.
    """
    for i in range(count):
        prefetch(indptr, nodes[min(i + AHEAD, count - 1)])
        batch = segment_of(node_bounds, batches, i)
        block_indptr[i + batch + 1] = offsets[i + 1] - offsets[node_bounds[batch]]
        node, first = nodes[i], offsets[i]
        start: Any = np.int64(indptr[node])
        stop: Any = np.int64(indptr[node + 1])
        node_key = derive(keys[batch], node)
        while start < stop:
            edge_type = types[start] if num_types else 0
            end = end_of_type(types, start + 1, stop, edge_type) if num_types else stop
            fanout = fanouts[edge_type]
            size = sample_size(start, end, fanout, replace, weighted, sums)
            repeats = replace != 0 and fanout > 0
            key = derive(node_key, edge_type)
            if size and weighted:
                every = size != fanout
                pick_weighted(positions[first:], size, start, end, repeats, every, sums, key)
            elif size:
                pick_uniform(positions, first, size, start, end, repeats, key)
            first += size
            start = end


@kernel
def read_sources(
    count: int, positions: Array, indices: Array, num_nodes: int, sources: Array, faults: Array
) -> None:
    """positions, sources: (count,). indices: (E,).

    One scattered read an edge, in a loop of its own so that many are in flight together.
    """
    for edge in range(count):
        prefetch(indices, positions[min(edge + AHEAD, count - 1)])
        sources[edge] = indices[positions[edge]]
    for edge in range(count):
        if not 0 <= sources[edge] < num_nodes:
            report(faults, BAD_SOURCE, positions[edge])
