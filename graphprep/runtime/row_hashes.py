"""Hashes of rows of integers."""

import numpy as np

from graphprep.runtime.dtypes import Array


def mixed(seed: int, *columns: Array) -> Array:
    """A hash of each row, as int64 that is not negative. A seed gives the same in every release."""
    bits = np.full(len(columns[0]), seed, np.uint64)
    for column in (np.zeros(1, np.int64), *columns):
        bits += column.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((33, 0xFF51AFD7ED558CCD), (33, 0xC4CEB9FE1A85EC53)):
            bits ^= bits >> np.uint64(shift)
            bits *= np.uint64(factor)
        bits ^= bits >> np.uint64(33)
    return (bits >> np.uint64(1)).view(np.int64)


def asymmetry(sources: Array, targets: Array) -> int:
    """Over a list of edges, this adds up to 0 modulo 2**64 if every edge has its reverse."""
    return int(mixed(0, sources, targets).sum()) - int(mixed(0, targets, sources).sum())
