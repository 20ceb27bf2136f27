"""The twin of common.cu. numba's cache misses edits here: clear `__pycache__` after one."""

from typing import Any

import numpy as np

from graphprep.runtime.dtypes import Array
from graphprep.runtime.jit import inline

# numba makes a float of any sum of a signed and an unsigned 64-bit integer, hence the many casts.
u64 = np.uint64
# How many items ahead a loop of scattered reads prefetches.
AHEAD = 32


@inline
def report(faults: Array, fault: int, place: int) -> None:
    faults[fault] = max(faults[fault], u64(place + 1))


@inline
def derive(key: Any, counter: int) -> Any:
    """Output number `counter` of the SplitMix64 stream that starts at `key`."""
    bits = key + (u64(counter) + u64(1)) * u64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> u64(27))) * u64(0x94D049BB133111EB)
    return bits ^ (bits >> u64(31))


@inline
def high_product(left: Any, right: Any) -> Any:
    """The upper half of a 128-bit product, as CUDA's `__umul64hi` gives it."""
    half, low = u64(32), u64(0xFFFFFFFF)
    first = (left >> half) * (right & low) + ((left & low) * (right & low) >> half)
    second = (left & low) * (right >> half) + (first & low)
    return (left >> half) * (right >> half) + (first >> half) + (second >> half)


@inline
def draw(key: Any, counter: int, limit: Any) -> Any:
    """Draw number `counter` from [0, limit). No probability is off by more than 2^-64."""
    return np.int64(high_product(derive(key, counter), u64(limit)))


@inline
def segment_of(bounds: Array, segments: int, item: int) -> int:
    """The s with bounds[s] <= item < bounds[s + 1]. bounds: (segments + 1,)."""
    low, high = 0, segments
    while high - low > 1:
        middle = (low + high) >> 1
        if bounds[middle] <= item:
            low = middle
        else:
            high = middle
    return low


@inline
def end_of_type(edge_types: Array, start: int, stop: int, edge_type: int) -> int:
    """The first position in [start, stop) whose edge type exceeds `edge_type`, or `stop`."""
    while start < stop:
        middle = (start + stop) >> 1
        if edge_types[middle] <= edge_type:
            start = middle + 1
        else:
            stop = middle
    return start


@inline
def is_column(start: int, stop: int, num_edges: int) -> bool:
    return 0 <= start <= stop <= num_edges
