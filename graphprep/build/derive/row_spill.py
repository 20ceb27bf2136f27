"""Feature rows on their way from a slab to a block: one scratch file for each block.

A file is a series of segments: (rows, links) as two int64, then the (links, 2) int32 of (row in the
segment, row in the block), then the rows. Links that share a neighbour share its row.
"""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from graphprep.build.derive.layout import Problem
from graphprep.runtime.chunks import rows_in
from graphprep.runtime.context import Context
from graphprep.runtime.dtypes import Array, DType
from graphprep.runtime.spill import SpillFile, SpillPartitions

_HEADER_BYTES, _LINK_BYTES = 16, 8


class RowSpill:
    def __init__(self, problem: Problem, dtype: DType, context: Context, folder: Path) -> None:
        self._problem, self._dtype, self._workers = problem, dtype, context.workers
        self._segment_links = rows_in(context.budget.chunk_bytes, problem.spill_bytes_per_edge)
        self._files = SpillPartitions(folder / "block", np.uint8)

    def add(self, slab: Array, blocks: Array, links: Array) -> None:
        """Append the rows that `links` name, sorted by (block, slab row). It overwrites `links`."""
        starts_segment = np.diff(blocks, prepend=-1) != 0
        starts_segment[:: self._segment_links] = True
        starts_row = starts_segment | (np.diff(links[:, 0], prepend=-1) != 0)

        def segments() -> Iterator[tuple[SpillFile, int, Array, Array]]:
            # Places are given out here, in order, so that the writes may happen in any order.
            for start, stop in pairwise([*np.flatnonzero(starts_segment), len(links)]):
                file, firsts = self._files[int(blocks[start])], starts_row[start:stop]
                rows = int(np.count_nonzero(firsts)) * self._problem.row_bytes
                offset = file.reserve(_HEADER_BYTES + len(firsts) * _LINK_BYTES + rows)
                yield file, offset, links[start:stop], firsts

        def write(segment: tuple[SpillFile, int, Array, Array]) -> None:
            file, offset, own_links, firsts = segment
            rows = slab.take(own_links[firsts, 0], axis=0)
            own_links[:, 0] = np.cumsum(firsts) - 1
            file.write(offset, np.array([len(rows), len(own_links)], np.int64), own_links, rows)

        for _ in self._workers.map(write, segments()):
            pass

    def take(self, block: int) -> Iterator[tuple[Array, Array]]:
        """The block's segments as (rows, links), in the order of `add`. Its file then goes."""
        file, offset = self._files[block], 0
        while offset < file.nbytes:
            self._workers.stop_if_asked()
            num_rows, num_links = file.read_into(offset, np.empty(2, np.int64))
            links = file.read_into(offset + _HEADER_BYTES, np.empty((num_links, 2), np.int32))
            offset += _HEADER_BYTES + links.nbytes
            rows = file.read_into(offset, np.empty((num_rows, self._problem.width), self._dtype))
            offset += rows.nbytes
            yield rows, links
        file.delete()
