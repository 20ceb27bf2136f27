"""A graph on disk, read in chunks of whole columns. Its nodes may stand for clusters."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from graphprep.runtime.chunks import spans
from graphprep.runtime.dtypes import Array
from graphprep.runtime.progress import OnProgress, Progress
from graphprep.store.csc import Csc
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
    csc: Csc
    loads: Loads
    weights: ArrayInfo | None = None

    @property
    def root(self) -> Path:
        return self.csc.reader.path

    @property
    def num_nodes(self) -> int:
        return self.csc.num_nodes

    @property
    def num_edges(self) -> int:
        return self.csc.num_edges

    def chunks(self) -> Iterator[Columns]:
        """The nodes with their neighbours. A hub larger than a chunk gives an even sample."""
        return iter(self._held) if self._held else self._read_chunks()

    def bare_chunks(self) -> Iterator[Columns]:
        """The nodes without their edges."""
        for first, stop in node_spans(self.num_nodes):
            offsets, neighbours = np.zeros(stop - first + 1, np.int64), np.empty(0, np.int32)
            yield Columns(first, offsets, neighbours, UNWEIGHTED, self.loads(first, stop))

    def edges(self, step: int) -> Iterator[tuple[Array, Array, Array]]:
        """(sources, destinations, weights) of every edge, at most `step` at a time."""
        for run in self.csc.runs(step):
            sources, weights = self._read(run.start, run.stop)
            yield sources, run.destinations(), weights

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
        for first, stop in node_spans(self.num_nodes):
            offsets, loads, low = self.csc.offsets(first, stop), self.loads(first, stop), 0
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
        parts = list(spans(start, stop, CHUNK_EDGES))
        pieces = [[array[:: len(parts)].copy() for array in self._read(*span)] for span in parts]
        neighbours, weights = (np.concatenate(p)[:CHUNK_EDGES] for p in zip(*pieces, strict=True))
        return neighbours, weights

    def _read(self, start: int, stop: int) -> tuple[Array, Array]:
        neighbours = self.csc.sources(start, stop)
        if self.weights is None:
            return neighbours, UNWEIGHTED
        return neighbours, self.csc.reader.read(self.weights, start, stop).astype(np.int64)


def node_spans(count: int) -> Iterator[tuple[int, int]]:
    return spans(0, count, CHUNK_NODES)
