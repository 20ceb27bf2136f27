"""Knowledge graphs: the source's relation IDs become the IDs of edge types."""

from collections.abc import Mapping

import numpy as np

from graphprep.recipe.type_names import DEFAULT_EDGE_TYPE, DEFAULT_NODE_TYPE
from graphprep.runtime.errors import InputError, LimitError
from graphprep.sources.checked_ids import Ids
from graphprep.sources.mixed_edges import Triples, count_relations
from graphprep.sources.ogb.contents import Contents
from graphprep.sources.protocol import Request
from graphprep.sources.source import MAX_RELATIONS, EdgeList, Relation
from graphprep.store.manifest import ArrayKey
from graphprep.store.split_keys import IdRange, end_ranges

_ANY_RELATION = IdRange("relations at most", MAX_RELATIONS)

_Edges = tuple[dict[str, Relation], list[EdgeList]]


def knowledge_graph_edges(request: Request, contents: Contents, nodes: Mapping[str, int]) -> _Edges:
    """The `reltype` columns are taken out of `contents`: the edge types say the same."""
    if list(contents.edges) == [DEFAULT_EDGE_TYPE]:
        return _in_one_table(request, contents, nodes)
    return _in_a_table_each(request, contents, nodes)


def _in_one_table(request: Request, contents: Contents, nodes: Mapping[str, int]) -> _Edges:
    table, ends = contents.edges[DEFAULT_EDGE_TYPE], end_ranges(DEFAULT_EDGE_TYPE, nodes)
    if (stated := contents.num_relations) is not None:
        if not 0 < stated <= MAX_RELATIONS:
            cause = f"expected 1 to {MAX_RELATIONS:,} relations, not {stated:,}"
            raise LimitError(cause, file=request.tree.root)
        edges, relations = Ids(table, [ends[0], IdRange("relations", stated), ends[1]]), None
        counts = count_relations(request, edges, column=1)
    else:
        edges = Ids(table, ends)
        relations = _take_relation_ids(request, contents, DEFAULT_EDGE_TYPE)
        counts = count_relations(request, relations)
        # A rare relation may occur only in a split.
        in_splits = [table for key, table in contents.splits.items() if key.name == "relation"]
        seen = sum((count_relations(request, Ids(t, [_ANY_RELATION])) for t in in_splits), counts)
        counts = counts[: np.flatnonzero(seen).max(initial=0) + 1]
    for key, column in contents.columns.items():
        if key.role == "edge_data":
            raise InputError("edges of mixed relations cannot have features", file=column.name)
    names = tuple(f"{DEFAULT_NODE_TYPE}:{id}:{DEFAULT_NODE_TYPE}" for id in range(len(counts)))
    found = {name: Relation(int(count)) for name, count in zip(names, counts, strict=True)}
    return found, [EdgeList(names, Triples(len(names), edges, relations))]


def _in_a_table_each(request: Request, contents: Contents, nodes: Mapping[str, int]) -> _Edges:
    by_id: dict[int, str] = {}
    empty, count = [], len(contents.edges)
    for name in sorted(contents.edges):
        column = _take_relation_ids(request, contents, name)
        ids = np.flatnonzero(count_relations(request, column)).tolist()
        if len(ids) > 1 or (ids and (ids[0] in by_id or ids[0] >= count)):
            cause = f"expected one ID below {count} that no other relation has, not {ids[:5]}"
            raise InputError(cause, file=column.name)
        if ids:
            by_id[ids[0]] = name
        else:
            empty.append(name)
    names = [by_id.get(id) or empty.pop(0) for id in range(count)]
    return (
        {name: Relation(contents.edge_counts[name].total) for name in names},
        [EdgeList((name,), Ids(contents.edges[name], end_ranges(name, nodes))) for name in names],
    )


def _take_relation_ids(request: Request, contents: Contents, name: str) -> Ids:
    table = contents.columns.pop(ArrayKey(role="edge_data", type=name, name="reltype"), None)
    if table is None or table.row_shape not in ((), (1,)):
        raise InputError(f"{name} has no edge_reltype of one column", file=request.tree.root)
    table.expect_rows(contents.edge_counts[name].total, contents.edge_counts[name].file)
    return Ids(table, [_ANY_RELATION])
