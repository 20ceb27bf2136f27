"""The edges of a graph that is a CSC already. Nothing in it is trusted."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from graphprep.recipe.type_names import endpoints
from graphprep.runtime.chunks import rows_in
from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import InputError
from graphprep.sources.checked_ids import Ids, whole_numbers
from graphprep.sources.io.table import Chunk, ChunkOptions, Cursor, Table, View, first_true
from graphprep.sources.mixed_edges import RowCounter
from graphprep.store.csc import ColumnRun, column_runs
from graphprep.store.split_keys import IdRange


class CscEdges(View):
    """Chunks as an `EdgeList` of mixed relations has them. Columns need not be sorted."""

    def __init__(
        self,
        indptr: Table,
        indices: Table,
        types: Table | None,
        edge_ids: Table | None,
        *,
        nodes: Mapping[str, int],
        rows: Mapping[str, int],
        wanted: Mapping[str, int],
    ) -> None:
        """`nodes` counts each node type and `rows` each edge type's rows, both in ID order.

        `wanted` is the `EdgeList`'s relations, each with the number of its rows to take. Without
        `edge_ids`, rows are counted in stored order and all are taken.
        """
        num_nodes, num_edges = sum(nodes.values()), indices.rows or 0
        indptr.expect_rows(num_nodes + 1, "the number of nodes plus one")
        for table in filter(None, (types, edge_ids)):
            table.expect_rows(num_edges, indices.name)
        self._indptr = Ids(indptr, [IdRange("offsets", num_edges + 1)])
        self._types = Ids(types, [IdRange("edge types", len(rows))]) if types else None
        self._edge_ids = Ids(edge_ids, [IdRange("rows", max(rows.values()))]) if edge_ids else None
        sources = Ids(indices, [IdRange("nodes", num_nodes)])
        super().__init__(sources, self._indptr, *filter(None, (self._types, self._edge_ids)))

        starts = dict(zip(nodes, np.cumsum([0, *nodes.values()]), strict=False))
        ends: Sequence[tuple[str, str]] = [endpoints(name) for name in rows]
        self._starts = np.array([[starts[end] for end in pair] for pair in ends])
        self._counts = np.array([[nodes[end] for end in pair] for pair in ends])
        self._rows = np.array(list(rows.values()))
        places = {name: place for place, name in enumerate(wanted)}
        self._places = np.array([places.get(name, -1) for name in rows])
        self._rows_taken = np.array([wanted.get(name, 0) for name in rows])

    def _chunks(self, options: ChunkOptions) -> Iterator[Chunk]:
        sources = Cursor(self.tables[0], options)
        types, edge_ids = (Cursor(t, options) if t else None for t in (self._types, self._edge_ids))
        counter = RowCounter(len(self._rows))
        step = rows_in(options.chunk_bytes, 32)
        for run in indptr_runs(self._indptr, self.rows or 0, options, step):
            first, destinations, count = run.start, run.destinations(), run.stop - run.start
            type_ids = types.take(count)[:, 0] if types else np.zeros(count, np.int64)
            pairs = np.stack([sources.take(count)[:, 0], destinations], axis=1)
            pairs -= self._starts[type_ids]
            rows = edge_ids.take(count)[:, 0] if edge_ids else counter.rows(type_ids)
            outside = (pairs < 0) | (pairs >= self._counts[type_ids])
            self._refuse(first, outside, "joins nodes of the wrong types for its edge type")
            taken = self._places[type_ids] >= 0
            if edge_ids:
                self._refuse(first, rows >= self._rows[type_ids], "has an edge ID out of range")
                taken &= rows < self._rows_taken[type_ids]
            edges = np.column_stack([pairs, self._places[type_ids], rows])
            yield Chunk(first, count, edges[taken].view)
        for cursor in filter(None, (sources, types, edge_ids)):
            cursor.finish()

    def _refuse(self, first: int, bad: Array, fault: str) -> None:
        if bad.any():
            raise self.error(first + first_true(bad)[0], f"the edge {fault}")


def indptr_runs(indptr: Table, edges: int, options: ChunkOptions, step: int) -> Iterator[ColumnRun]:
    """The store's walk, over an `indptr` that comes as a stream and is checked on the way."""
    reached = 0
    for chunk in indptr.chunks(options):
        ends = whole_numbers(chunk.decode().ravel(), indptr, chunk.first_row)
        offsets = np.concatenate([[reached], ends])
        wrong = (np.diff(offsets) < 0) | (ends > edges)
        wrong[0] |= chunk.first_row == 0 and ends[0] != 0
        if wrong.any():
            cause = f"offsets must ascend from 0 to {edges:,}"
            raise indptr.error(chunk.first_row + first_true(wrong)[0], cause)
        yield from column_runs(chunk.first_row - 1, offsets, step)
        reached = int(ends[-1])
    if reached != edges:
        raise InputError(f"it ends at {reached:,}, but there are {edges:,} edges", file=indptr.name)
