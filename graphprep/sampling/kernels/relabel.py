"""Numbering one batch's nodes in order of first appearance: the serial twin of relabel.cu."""

from typing import Any

import numpy as np

from graphprep.dtypes import Array
from graphprep.jit import inline, kernel
from graphprep.sampling.kernels.common import u64


@inline
def find_slot(table: Array, shift: int, nodes: Array, node: int) -> Any:
    """The slot that holds `node`, or the free one where it belongs."""
    slot = np.int64(u64(node) * u64(0x9E3779B97F4A7C15) >> u64(shift))
    while table[slot] and nodes[table[slot] - 1] != node:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def relabel(dst: Array, sources: Array, table: Array, shift: int, nodes: Array) -> int:
    """List the block's nodes, replace `sources` by places in that list, and return its length.

    dst: (D,). sources: (M,). nodes: (D + M,). table: (2^(64 - shift),) of zeros, with more slots
    than there are distinct nodes; a slot holds one more than a place in `nodes`. Costs O(D + M).
    """
    for place in range(len(dst)):
        nodes[place] = dst[place]
        slot = find_slot(table, shift, nodes, dst[place])
        if not table[slot]:
            table[slot] = place + 1
    count = len(dst)
    for edge in range(len(sources)):
        slot = find_slot(table, shift, nodes, sources[edge])
        if not table[slot]:
            nodes[count] = sources[edge]
            count += 1
            table[slot] = count
        sources[edge] = table[slot] - 1
    return count
