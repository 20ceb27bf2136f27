"""The keys of the counter-based generator. Kernels continue them with a node, a type and a draw."""

from typing import Any

import numpy as np

from graphprep.runtime.dtypes import Array

# The first counter of every key, so that these uses never share a stream.
NEIGHBOURS, WALKS, SHUFFLE = range(3)
MAX_COUNTER = 2**63 - 1
_MASK = 2**64 - 1


def derive(key: int, counter: int | Array) -> Any:
    """As `derive` in common.cu, for one counter or a uint64 array of them."""
    bits = ((counter + 1) * 0x9E3779B97F4A7C15 + key) & _MASK
    bits = ((bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9) & _MASK
    bits = ((bits ^ (bits >> 27)) * 0x94D049BB133111EB) & _MASK
    return bits ^ (bits >> 31)


def make_key(*counters: int) -> int:
    key = 0
    for counter in counters:
        key = derive(key, counter)
    return key


def shuffled_order(count: int, seed: int, epoch: int) -> Array:
    """A permutation that, unlike those of NumPy's generators, no NumPy release can change."""
    # `derive` is one-to-one, so there are no ties for the sort to break.
    return np.argsort(derive(make_key(SHUFFLE, seed, epoch), np.arange(count, dtype=np.uint64)))
