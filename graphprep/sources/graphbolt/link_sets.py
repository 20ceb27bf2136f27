"""A link set under OGB's keys, where those can say all that it does."""

from collections.abc import Iterator

import numpy as np

from graphprep.runtime.dtypes import Array
from graphprep.sources.graphbolt.table_views import RowSlice
from graphprep.sources.io.table import ChunkOptions, Cursor, Table
from graphprep.sources.protocol import Request

NEGATIVES = {"negative_srcs": "source_node_neg", "negative_dsts": "target_node_neg"}


def link_arrays(request: Request, tables: dict[str, Table]) -> dict[str, Table]:
    seeds, others = tables["seeds"], {n: t for n, t in tables.items() if n != "seeds"}
    if others.keys() & NEGATIVES.keys():
        return _ends(seeds, seeds.rows) | {NEGATIVES.get(n, n): t for n, t in others.items()}
    if not others.keys() & {"labels", "indexes"}:
        return {"edge": seeds, **others}
    if others.keys() not in ({"labels"}, {"labels", "indexes"}) or any(
        table.row_shape not in ((), (1,)) for table in others.values()
    ):
        return tables
    positives = _leading_ones(request, others["labels"])
    negatives = (seeds.rows or 0) - positives
    if not positives or not negatives:
        return tables
    if "indexes" not in others:
        return {"edge": RowSlice(seeds, 0, positives), "edge_neg": RowSlice(seeds, positives)}
    each, rest = divmod(negatives, positives)
    if rest or not _is_ranking(request, seeds, others["indexes"], positives, each):
        return tables
    targets = RowSlice(seeds, positives, column=1, row_shape=(each,))
    return _ends(seeds, positives) | {"target_node_neg": targets}


def _ends(pairs: Table, rows: int | None) -> dict[str, Table]:
    names = ("source_node", "target_node")
    return {name: RowSlice(pairs, 0, rows, column=column) for column, name in enumerate(names)}


def _numbered(request: Request, table: Table) -> Iterator[tuple[Array, Array]]:
    first = 0
    for values in request.scan(table):
        yield np.arange(first, first + len(values)), values.ravel()
        first += len(values)


def _leading_ones(request: Request, labels: Table) -> int:
    """How many ones there are, if only zeros follow them; else 0."""
    ones = 0
    for rows, values in _numbered(request, labels):
        ones += int(np.count_nonzero(values))
        if (values != (rows < ones)).any():
            return 0
    return ones


def _is_ranking(request: Request, seeds: Table, indexes: Table, queries: int, each: int) -> bool:
    """Whether the negatives come query by query, each with the source of its query."""
    for rows, values in _numbered(request, indexes):
        if (values != np.where(rows < queries, rows, (rows - queries) // each)).any():
            return False
    options = ChunkOptions(request.budget.chunk_bytes, request.scratch)
    sources = Cursor(RowSlice(seeds, 0, queries, column=0), options)
    negatives = request.scan(RowSlice(seeds, queries, column=0, row_shape=(each,)))
    return all((rows == sources.take(len(rows))[:, None]).all() for rows in negatives)
