"""Numbering one batch's nodes in order of first appearance: the serial twin of relabel.cu."""

from typing import Any

import numpy as np

from graphprep.runtime.dtypes import Array
from graphprep.runtime.jit import inline, kernel, prefetch
from graphprep.sampling.kernels.common import AHEAD, u64


@inline
def home_of(node: int, shift: int) -> Any:
    return 2 * np.int64(u64(node) * u64(0x9E3779B97F4A7C15) >> u64(shift))


@inline
def find_slot(table: Array, shift: int, node: int) -> Any:
    """The slot that holds `node`, or the free one where it belongs."""
    slot = home_of(node, shift)
    while table[slot] and table[slot] != node + 1:
        slot = (slot + 2) & (len(table) - 1)
    return slot


@kernel
def relabel(dst: Array, sources: Array, table: Array, shift: int, nodes: Array) -> int:
    """List the block's nodes, replace `sources` by places in that list, and return its length.

    dst: (D,). sources: (M,). nodes: (D + M,). table: (2 * 2^(64 - shift),) of zeros, with more
    slots than there are distinct nodes. A slot is two values, one more than a node and its place,
    so that an item costs one cache miss. Costs O(D + M).
    """
    for place in range(len(dst)):
        prefetch(table, home_of(dst[min(place + AHEAD, len(dst) - 1)], shift))
        node = nodes[place] = dst[place]
        slot = find_slot(table, shift, node)
        if not table[slot]:
            table[slot], table[slot + 1] = node + 1, place
    count = len(dst)
    for edge in range(len(sources)):
        prefetch(table, home_of(sources[min(edge + AHEAD, len(sources) - 1)], shift))
        node = sources[edge]
        slot = find_slot(table, shift, node)
        if not table[slot]:
            table[slot], table[slot + 1] = node + 1, count
            nodes[count] = node
            count += 1
        sources[edge] = table[slot + 1]
    return count
