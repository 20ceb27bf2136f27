"""Edge lists: heavy-tailed for one large graph, chain-like for a set of small ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from graphprep.runtime.chunks import spans
from graphprep.runtime.dtypes import Array
from graphprep.synthetic.lazy_arrays import CHUNK_VALUES, INT64, LazyArray, SeedTree, drawn, scatter

# One small graph in this many is a lone node with no edges, as a few real molecules are.
LONE_NODE_EVERY = 500


def heavy_tailed_ends(seed: SeedTree, hubs: SeedTree, rows: int, nodes: int) -> LazyArray:
    """One end of `rows` edges. Tables with the same `hubs` favour the same nodes."""
    return drawn(
        seed, rows, lambda rng, start, stop: scatter(_ranks(rng, stop - start, nodes), nodes, hubs)
    )


def sorted_ends(seed: SeedTree, hubs: SeedTree, rows: int, nodes: int) -> LazyArray:
    """The same in ascending order: each chunk draws from its own share of the ID range."""

    def draw(rng: Generator, start: int, stop: int) -> Array:
        first = start * nodes // rows
        count = max(1, stop * nodes // rows - first)
        return np.sort(first + scatter(_ranks(rng, stop - start, count), count, hubs / str(start)))

    return drawn(seed, rows, draw)


def _ranks(rng: Generator, size: int, nodes: int) -> Array:
    """Draw rank r with a probability proportional to (r + offset)^(-2/3), by inverting its CDF.

    Degrees then follow a power law with exponent 2.5. The offset flattens the very top, and is
    fitted to ogbn-products, whose largest degree is about 17,000.
    """
    offset = nodes**0.29
    roots: Array = rng.uniform(offset ** (1 / 3), (nodes + offset) ** (1 / 3), size)
    return np.asarray(roots * roots * roots - offset, np.int64)


@dataclass(frozen=True)
class SmallGraphs:
    """Graphs of varied sizes that add up to exactly `nodes` and `edges`. IDs are local."""

    seed: SeedTree
    graphs: int
    nodes: int
    edges: int

    def sizes(self) -> tuple[LazyArray, LazyArray]:
        """Nodes and edges per graph."""

        def chunks(which: int) -> Iterator[Array]:
            return (block[which][:, None] for block in self._size_blocks())

        nodes, edges = (
            LazyArray(self.graphs, 1, INT64, partial(chunks, which)) for which in (0, 1)
        )
        return nodes, edges

    def ends(self) -> tuple[LazyArray, LazyArray]:
        """Sources and destinations. Edges reach each node in turn from one shortly before it."""

        def destinations() -> Iterator[Array]:
            for nodes, edges in self._size_blocks():
                local_row = np.arange(edges.sum()) - np.repeat(edges.cumsum() - edges, edges)
                yield 1 + (local_row % np.repeat(nodes - 1, edges))[:, None]

        def sources() -> Iterator[Array]:
            rng = (self.seed / "sources").rng()
            for ends in destinations():
                yield np.maximum(ends - rng.geometric(0.6, ends.shape), 0)

        column = partial(LazyArray, self.edges, 1, INT64)
        return column(sources), column(destinations)

    def _size_blocks(self) -> Iterator[tuple[Array, Array]]:
        rng = (self.seed / "sizes").rng()
        step = max(1, CHUNK_VALUES * self.graphs // max(self.nodes, self.edges))
        for start, stop in spans(0, self.graphs, step):
            nodes, edges = (
                total * stop // self.graphs - total * start // self.graphs
                for total in (self.nodes, self.edges)
            )
            weights = rng.gamma(5, size=stop - start)
            weights[1::LONE_NODE_EVERY] = 0
            beyond_first = _share_out(rng, nodes - len(weights), weights)
            yield 1 + beyond_first, _share_out(rng, edges, beyond_first)


def _share_out(rng: Generator, total: int, weights: Array) -> Array:
    """Whole shares in proportion to `weights`, with exactly that total."""
    running = weights.cumsum()
    cuts: Array = np.floor(running / running[-1] * total + rng.uniform(0, 0.99)).astype(np.int64)
    return np.diff(cuts, prepend=0)
