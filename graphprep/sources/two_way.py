"""Whether a list of edges holds its own reverses, told in one pass and in constant memory."""

from collections.abc import Iterable

import numpy as np

from graphprep.runtime.dtypes import Array


def is_two_way(chunks: Iterable[Array]) -> bool:
    """The sums of the hashes of the edges and of their reverses agree. Loops do not count."""
    difference, has_edges = 0, False
    for rows in chunks:
        starts, ends = rows.astype(np.uint64).T
        has_edges |= bool((starts != ends).any())
        difference += int((_mixed(_mixed(starts) + ends) - _mixed(_mixed(ends) + starts)).sum())
    return has_edges and difference % 2**64 == 0


def _mixed(values: Array) -> Array:
    """SplitMix64's finaliser."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(values ^ (values >> 31))
