"""A graph on disk, read in chunks of whole columns. Its nodes may stand for clusters."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from graphprep.dtypes import Array
from graphprep.errors import InputError
from graphprep.progress import OnProgress, Progress
from graphprep.store.arrays import read_rows
from graphprep.store.manifest import ArrayInfo

# Results depend on these, so they must not follow the budget.
CHUNK_NODES, CHUNK_EDGES = 2**16, 2**19
UNWEIGHTED = np.empty(0, np.int64)

# (first node, stop) to (n, C) int64: how much of each balanced quantity those nodes carry.
Loads = Callable[[int, int], Array]


class Columns(NamedTuple):
    """The neighbours of n consecutive nodes."""

    first: int
    offsets: Array  # (n + 1,) int64, from 0
    neighbours: Array  # (m,)
    weights: Array  # (m,) int64, or `UNWEIGHTED`
    loads: Array  # (n, C) int64


@dataclass(frozen=True)
class Level:
    root: Path
    indptr: ArrayInfo
    indices: ArrayInfo
    weights: ArrayInfo | None
    loads: Loads

    @property
    def num_nodes(self) -> int:
        return self.indptr.shape[0] - 1

    @property
    def num_edges(self) -> int:
        return self.indices.shape[0]

    def chunks(self) -> Iterator[Columns]:
        """For choosing parts. A hub larger than a chunk gives an even sample of its neighbours."""
        return iter(self._held) if self._held else self._read_chunks()

    def bare_chunks(self) -> Iterator[Columns]:
        """The nodes without their edges."""
        for first, stop in node_spans(self.num_nodes):
            offsets, neighbours = np.zeros(stop - first + 1, np.int64), np.empty(0, np.int32)
            yield Columns(first, offsets, neighbours, UNWEIGHTED, self.loads(first, stop))

    def edges(self, step: int) -> Iterator[tuple[Array, Array, Array]]:
        """(sources, destinations, weights) of every edge, at most `step` at a time."""
        for first, offsets in self._offsets():
            for start in range(int(offsets[0]), int(offsets[-1]), step):
                stop = min(start + step, int(offsets[-1]))
                low, high = np.searchsorted(offsets, [start, stop - 1], "right") - 1
                degrees = np.diff(offsets[low : high + 2].clip(start, stop))
                sources, weights = self._read(start, stop)
                yield sources, np.arange(first + low, first + high + 1).repeat(degrees), weights

    def passes(self, count: int, step: str, progress: OnProgress) -> Iterator[tuple[int, Columns]]:
        """(pass, chunk) for `count` passes over `chunks`."""
        for number in range(count):
            for chunk in self.chunks():
                yield number, chunk
                if not self._held:
                    done = number * self.num_nodes + chunk.first + len(chunk.loads)
                    progress(Progress(step, done, count * self.num_nodes, "rows"))

    @cached_property
    def _held(self) -> list[Columns]:
        """A small level is swept hundreds of times, so it is read only once."""
        small = self.num_nodes <= CHUNK_NODES and self.num_edges <= CHUNK_EDGES
        return list(self._read_chunks()) if small else []

    def _read_chunks(self) -> Iterator[Columns]:
        for first, offsets in self._offsets():
            loads, low = self.loads(first, first + len(offsets) - 1), 0
            while low < len(loads):
                start = int(offsets[low])
                high = max(int(np.searchsorted(offsets, start + CHUNK_EDGES, "right")) - 1, low + 1)
                neighbours, weights = self._sample(start, int(offsets[high]))
                inside = np.minimum(offsets[low : high + 1] - start, len(neighbours))
                yield Columns(first + low, inside, neighbours, weights, loads[low:high])
                low = high

    def _sample(self, start: int, stop: int) -> tuple[Array, Array]:
        if stop - start <= CHUNK_EDGES:
            return self._read(start, stop)
        starts = range(start, stop, CHUNK_EDGES)
        pieces = [
            [array[:: len(starts)].copy() for array in self._read(at, min(at + CHUNK_EDGES, stop))]
            for at in starts
        ]
        neighbours, weights = (np.concatenate(p)[:CHUNK_EDGES] for p in zip(*pieces, strict=True))
        return neighbours, weights

    def _offsets(self) -> Iterator[tuple[int, Array]]:
        for first, stop in node_spans(self.num_nodes):
            offsets = read_rows(self.root, self.indptr, first, stop + 1)
            if offsets[0] < 0 or offsets[-1] > self.num_edges or (offsets[1:] < offsets[:-1]).any():
                raise damaged(self.root / self.indptr.path)
            yield first, offsets.astype(np.int64)

    def _read(self, start: int, stop: int) -> tuple[Array, Array]:
        neighbours = read_rows(self.root, self.indices, start, stop)
        # Kernels check no bounds. As unsigned, a negative ID is out of range too.
        if neighbours.view(f"u{neighbours.itemsize}").max(initial=0) >= self.num_nodes:
            raise damaged(self.root / self.indices.path)
        if self.weights is None:
            return neighbours, UNWEIGHTED
        return neighbours, read_rows(self.root, self.weights, start, stop).astype(np.int64)


def node_spans(count: int) -> Iterator[tuple[int, int]]:
    return ((first, min(first + CHUNK_NODES, count)) for first in range(0, count, CHUNK_NODES))


def damaged(path: Path) -> InputError:
    remedy = "`graphprep validate` says what is damaged."
    return InputError("it holds a value out of range or out of order", file=path, remedy=remedy)
