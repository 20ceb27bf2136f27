"""Feature rows on their way from a slab to a block: one scratch file for each block.

A file is a series of segments: (rows, links) as two int64, then the (links, 2) int32 of (row in the
segment, row in the block), then the rows. Links that share a neighbour share its row.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from graphprep.build.derive.layout import Problem
from graphprep.dtypes import Array, DType
from graphprep.errors import ResourceError
from graphprep.scanning import Scanner
from graphprep.store.arrays import as_bytes

_HEADER_BYTES, _LINK_BYTES = 16, 8


class Spill:
    def __init__(self, problem: Problem, dtype: DType, scanner: Scanner, folder: Path) -> None:
        self._problem, self._dtype, self._folder = problem, dtype, folder
        self._workers = scanner.workers
        self._segment_links = max(scanner.budget.chunk_bytes // problem.spill_bytes_per_edge, 1)
        self._sizes: Counter[int] = Counter()

    def add(self, slab: Array, blocks: Array, links: Array) -> None:
        """Append the rows that `links` name, sorted by (block, slab row). It overwrites `links`."""
        starts_segment = np.diff(blocks, prepend=-1) != 0
        starts_segment[:: self._segment_links] = True
        starts_row = starts_segment | (np.diff(links[:, 0], prepend=-1) != 0)

        def segments() -> Iterator[tuple[Path, int, Array, Array]]:
            # Places are given out here, in order, so that the writes may happen in any order.
            for start, stop in pairwise([*np.flatnonzero(starts_segment), len(links)]):
                block, firsts = int(blocks[start]), starts_row[start:stop]
                if not self._sizes[block]:
                    self._path(block).touch()
                yield self._path(block), self._sizes[block], links[start:stop], firsts
                rows = int(np.count_nonzero(firsts)) * self._problem.row_bytes
                self._sizes[block] += _HEADER_BYTES + len(firsts) * _LINK_BYTES + rows

        def write(segment: tuple[Path, int, Array, Array]) -> None:
            path, offset, own_links, firsts = segment
            rows = slab.take(own_links[firsts, 0], axis=0)
            own_links[:, 0] = np.cumsum(firsts) - 1
            with path.open("r+b") as file:
                file.seek(offset)
                for part in (np.array([len(rows), len(own_links)], np.int64), own_links, rows):
                    file.write(as_bytes(part))

        for _ in self._workers.map(write, segments()):
            pass

    def take(self, block: int) -> Iterator[tuple[Array, Array]]:
        """The block's segments as (rows, links), in the order of `add`. Its file then goes."""
        size, path = self._sizes.pop(block, 0), self._path(block)
        if not size:
            return
        with path.open("rb") as file:

            def read(array: Array) -> Array:
                if file.readinto(as_bytes(array)) != array.nbytes:
                    raise ResourceError("a scratch file was cut short", file=path)
                return array

            while file.tell() < size:
                self._workers.stop_if_asked()
                num_rows, num_links = read(np.empty(2, np.int64))
                links = read(np.empty((num_links, 2), np.int32))
                yield read(np.empty((num_rows, self._problem.width), self._dtype)), links
        path.unlink()

    def _path(self, block: int) -> Path:
        return self._folder / f"block-{block}"
