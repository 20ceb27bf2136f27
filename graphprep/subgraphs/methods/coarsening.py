"""New levels in scratch space: a graph's undirected pairs, and the graph of its clusters.

The builder's scatter and sort do the work, so neither holds more edges than its budget allows.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from graphprep.build.graph_writer import GraphWriter
from graphprep.build.plan import make_plan
from graphprep.build.scatter import scatter_in_memory
from graphprep.build.sort import Slice, sorted_slices
from graphprep.recipe.type_names import DEFAULT_EDGE_TYPE, DEFAULT_NODE_TYPE
from graphprep.runtime.chunks import rows_in
from graphprep.runtime.context import Context
from graphprep.runtime.disk import require_free_space
from graphprep.runtime.dtypes import Array, index_dtype
from graphprep.runtime.sizes import MIB
from graphprep.runtime.workers import Workers
from graphprep.sources.io.table import Chunk, ChunkOptions, Table
from graphprep.sources.source import EdgeList, Relation, Source
from graphprep.store.array_reader import ArrayReader
from graphprep.store.arrays import write_array
from graphprep.store.csc import Csc
from graphprep.store.manifest import ArrayInfo, ArrayKey, Manifest, Transforms
from graphprep.subgraphs.methods import kernels
from graphprep.subgraphs.methods.level import Level, Loads
from graphprep.subgraphs.methods.loads import QUANTITIES, sum_loads
from graphprep.subgraphs.methods.request import PartitionRequest

LEAST_SORT_BYTES = 32 * MIB
# With less for each thread, most buckets would have to be split again on disk.
_THREAD_BYTES = 64 * MIB


class _LevelEdges(Table):
    """A level's edges as an `EdgeList` has them, through `rewrite`."""

    def __init__(self, level: Level, rewrite: Callable[[Array, Array, Array], Array]) -> None:
        self.name, self.rows, self._level, self._rewrite = "edges", level.num_edges, level, rewrite

    def _chunks(self, options: ChunkOptions) -> Iterator[Chunk]:
        first = 0
        for edges in self._level.edges(rows_in(options.chunk_bytes, 32)):
            yield Chunk(first, len(edges[0]), partial(self._rewrite, *edges))
            first += len(edges[0])


def one_way_edges(manifest: Manifest) -> int:
    """Edges of types that hold no reverses. With none, a column lists all a node's neighbours."""
    types, twinned = manifest.edge_types, {entry.reverse_of for entry in manifest.edge_types}
    return sum(t.count for t in types if not (t.symmetric or t.reverse_of or t.name in twinned))


@contextmanager
def sorting(request: PartitionRequest, held_bytes: int) -> Iterator[Context]:
    """A context for the functions below, which leaves `held_bytes` for the caller's arrays."""
    budget = request.budget
    # More room saves little time, so a generous budget is left unused.
    room = min(budget.spare_bytes - held_bytes, max(2 * _THREAD_BYTES, held_bytes))
    threads = min(budget.threads, max(room // _THREAD_BYTES, 1))
    budget = replace(budget, threads=threads, resident_bytes=room // 2, sort_bytes=room // 2)
    with Workers(budget.threads) as workers:
        yield Context(budget, workers, request.scratch, request.progress)


def undirected(level: Level, context: Context) -> Level:
    """Each pair of distinct nodes that any edge joins, once in each direction."""
    table = _LevelEdges(level, lambda sources, targets, _: np.stack([sources, targets], 1))
    transforms = Transforms(reverse_edges=True, dedup=True, self_loops="remove")
    source = _source(table, level.num_nodes, level.num_edges)
    context = _in_folder(context, "undirected")
    # Each direction is spilled as 8 bytes, and the spill files go as the result grows.
    remedy = "A dataset that was converted with --reverse-edges needs no such copy."
    require_free_space(context.scratch, 16 * level.num_edges, remedy=remedy)
    return _build(source, transforms, "add reverse edges", level.loads, context)


def contract(level: Level, clusters: Array, count: int, most: int, context: Context) -> Level:
    """A node for each cluster. No sum of loads or of weights exceeds `most`."""
    context = _in_folder(context, f"clusters-{count}")

    def write_load(quantity: int) -> ArrayInfo:
        sums = sum_loads(level, clusters, np.zeros(count, index_dtype(most)), quantity)
        return write_array(context.scratch, ArrayKey(role="graph", name=f"load{quantity}"), sums)

    columns = [write_load(quantity) for quantity in QUANTITIES]

    def loads(first: int, stop: int) -> Array:
        rows = [ArrayReader(context.scratch).read(column, first, stop) for column in columns]
        return np.stack(rows, axis=1, dtype=np.int64)

    source = _source(_LevelEdges(level, partial(kernels.between_clusters, clusters)), count, most)
    step = f"merge into {count:,} clusters"
    return _build(source, Transforms(), step, loads, context, weighted=bool(level.weights))


def _in_folder(context: Context, name: str) -> Context:
    (context.scratch / name).mkdir()
    return replace(context, scratch=context.scratch / name)


def _source(table: _LevelEdges, nodes: int, rows: int) -> Source:
    relations = {DEFAULT_EDGE_TYPE: Relation(rows, table.rows)}
    return Source({DEFAULT_NODE_TYPE: nodes}, relations, [EdgeList(tuple(relations), table)])


def _build(
    source: Source,
    transforms: Transforms,
    step: str,
    loads: Loads,
    context: Context,
    weighted: bool = False,
) -> Level:
    """A weight travels through the builder as the edge's row, and is stored as its edge ID."""
    root, budget, report = context.scratch, context.budget, context.progress
    context = replace(context, progress=lambda event: report(replace(event, step=step)))
    plan = make_plan(source, transforms, weighted, budget)
    written = make_plan(source, transforms, not transforms.dedup, budget)

    def job() -> Level:
        buckets = scatter_in_memory(source, plan, context, root)
        slices = sorted_slices(buckets, range(plan.num_buckets), plan, context)
        if not transforms.dedup:
            slices = _summed(slices)
        with closing(GraphWriter(written, root, budget.chunk_bytes)) as writer:
            for piece in slices:
                writer.append(piece)
            csc = Csc(ArrayReader(root), writer.finish().arrays, None)
        return Level(csc, loads, csc.arrays.get("edge_ids"))

    return context.workers.run([job])[0]


def _summed(slices: Iterator[Slice]) -> Iterator[Slice]:
    """Repeats become one edge with the sum of their weights, even where they span slices."""
    held: Slice | None = None
    for piece in slices:
        indices, columns = piece.indices, piece.columns
        weights = np.ones(len(indices), np.int64) if piece.ranks is None else piece.ranks.copy()
        count = kernels.sum_repeats(indices, weights, columns)
        indices, weights = indices[:count], weights[:count]
        if held and (held.columns[-1, 0], held.indices[-1]) == (columns[0, 0], indices[0]):
            assert held.ranks is not None
            weights[0] += held.ranks[-1]
            held = replace(held, indices=held.indices[:-1], ranks=held.ranks[:-1])
        if held:
            yield held
        held = replace(piece, indices=indices, ranks=weights)
    if held:
        yield held
