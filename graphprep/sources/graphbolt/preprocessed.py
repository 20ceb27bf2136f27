"""The graph of a preprocessed dataset, and which row of edge data is whose."""

import hashlib
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, cast

import numpy as np

from graphprep.runtime.dtypes import Array, edge_type_dtype, index_dtype
from graphprep.runtime.errors import InputError
from graphprep.sources.checked_ids import Ids
from graphprep.sources.csc_edges import CscEdges
from graphprep.sources.graphbolt.features import column_key
from graphprep.sources.graphbolt.forms import HASH_FILE, Form
from graphprep.sources.graphbolt.fused import EDGE_ID, Fused
from graphprep.sources.graphbolt.graph_types import OnDiskGraph
from graphprep.sources.graphbolt.repairs import ArrayOpener
from graphprep.sources.graphbolt.table_views import Mapped, RowSlice, Scattered
from graphprep.sources.io.table import Table
from graphprep.sources.mixed_edges import count_relations
from graphprep.sources.source import MAX_COUNT, EdgeList, Relation
from graphprep.store.manifest import ArrayKey, Role
from graphprep.store.split_keys import IdRange


def unmatched_edge_data(form: Form, fused: Fused) -> list[str]:
    """Edge data in the order of the raw edges, which the graph no longer knows."""
    if EDGE_ID in fused.topology:
        return []
    names = [f.name for f in form.metadata.feature_data or () if f.domain == "edge"]
    if fused.edge_attributes and _written_by_preprocessor(form, fused):
        names += fused.edge_attributes
    return list(dict.fromkeys(names))


def preprocessed_graph(opener: ArrayOpener, fused: Fused) -> OnDiskGraph:
    if names := unmatched_edge_data(opener.form, fused):
        raise InputError(
            f"it has no {EDGE_ID}, so nothing says which edge has which row of {', '.join(names)}",
            file=fused.file.name,
            remedy="Add the raw files, or preprocess them with include_original_edge_id=True.",
        )
    indices, types = fused.topology["indices"], fused.topology.get("type_per_edge")
    counts = [indices.rows or 0]
    if types:
        types.expect_rows(counts[0], indices.name)
        known = IdRange("edge types", len(fused.edge_types))
        counts = count_relations(opener.request, Ids(types, [known])).tolist()
    edges = dict(zip(fused.edge_types, counts, strict=True))
    relations = _relations(opener, fused, edges)
    rows = {name: relation.rows for name, relation in relations.items()}
    _note_dtypes(opener, fused, max(rows.values()))
    table = _csc_edges(fused, rows)
    attributes = [
        *_slices(fused.node_attributes, fused.nodes, "node_data"),
        *_edge_attributes(opener, fused, table, relations),
    ]
    return OnDiskGraph(fused.nodes, relations, [EdgeList(tuple(edges), table)], attributes)


def _relations(opener: ArrayOpener, fused: Fused, edges: dict[str, int]) -> dict[str, Relation]:
    """If a graph has dropped or mirrored edges, its edges and rows of edge data differ."""
    if EDGE_ID not in fused.topology:
        return {name: Relation(count) for name, count in edges.items()}
    needed, squares = np.zeros(len(edges), np.int64), np.zeros(len(edges), np.uint64)
    for chunk in opener.request.scan(_csc_edges(fused, dict.fromkeys(edges, MAX_COUNT))):
        np.maximum.at(needed, chunk[:, 2], chunk[:, 3] + 1)
        np.add.at(squares, chunk[:, 2], chunk[:, 3].astype(np.uint64) ** 2)
    form, rows = opener.form, dict(zip(edges, needed.tolist(), strict=True))
    for feature in form.metadata.feature_data or ():
        if feature.domain == "edge":
            type = column_key(feature, fused.nodes, edges, form.file.name).type or ""
            rows[type] = max(rows[type], opener.open(feature).rows or 0)
    relations = {}
    for (name, n), found in zip(edges.items(), squares.tolist(), strict=True):
        # The sum of squares is a checksum of the IDs 0 to n - 1, in any order.
        uneven = (rows[name], found) != (n, (n - 1) * n * (2 * n - 1) // 6 % 2**64)
        relations[name] = Relation(rows[name], n, uneven_rows=uneven)
        if uneven:
            usage = f"{n:,} edges share or skip some of {rows[name]:,} rows"
            opener.notes.append(f"{EDGE_ID} of {name}: {usage}; kept so")
    return relations


def _csc_edges(fused: Fused, rows: dict[str, int]) -> CscEdges:
    indptr, indices = fused.topology["indptr"], fused.topology["indices"]
    types, edge_ids = map(fused.topology.get, ("type_per_edge", EDGE_ID))
    return CscEdges(indptr, indices, types, edge_ids, nodes=fused.nodes, rows=rows, wanted=rows)


def _note_dtypes(opener: ArrayOpener, fused: Fused, most_rows: int) -> None:
    indices, node_ids = fused.topology["indices"], index_dtype(sum(fused.nodes.values()))
    opener.indices_dtype = indices.dtype
    wanted = {
        "indptr": index_dtype(indices.rows or 0),
        "indices": node_ids,
        "node_type_offset": node_ids,
        "type_per_edge": edge_type_dtype(len(fused.edge_types)),
        EDGE_ID: index_dtype(most_rows),
    }
    for name, dtype in wanted.items():
        if table := fused.topology.get(name):
            opener.note_dtype(name, table, dtype, nodes=name == "node_type_offset")


def _slices(
    attributes: dict[str, Table], counts: dict[str, int], role: Role
) -> Iterator[tuple[ArrayKey, Table]]:
    """An attribute holds the rows of all types, one type after another."""
    bounds = list(pairwise(accumulate(counts.values(), initial=0)))
    for name, table in attributes.items():
        table.expect_rows(sum(counts.values()), "the graph")
        for type, (start, stop) in zip(counts, bounds, strict=True):
            yield ArrayKey(role=role, type=type, name=name), RowSlice(table, start, stop)


def _edge_attributes(
    opener: ArrayOpener, fused: Fused, edges: CscEdges, relations: dict[str, Relation]
) -> Iterator[tuple[ArrayKey, Table]]:
    if not fused.edge_attributes:
        return
    names = ", ".join(fused.edge_attributes)
    if _written_by_preprocessor(opener.form, fused):
        opener.notes.append(
            f"{names}: DGL's preprocessor left these edge attributes in the order of the raw "
            "edges, but its sampler reads them in CSC order; now with their own edges"
        )
        counts = {name: relation.num_edges for name, relation in relations.items()}
        yield from _slices(fused.edge_attributes, counts, "edge_data")
        return
    opener.notes.append(f"{names}: edge attributes taken in CSC order, as DGL's sampler reads them")
    for name, table in fused.edge_attributes.items():
        table.expect_rows(edges.rows or 0, "the graph")
        assert table.dtype is not None
        for place, (type, relation) in enumerate(relations.items()):
            pairs = [(Mapped(edges, partial(_rows_in_relation, place)), table)]
            column = Scattered(pairs, relation.rows, f"{type} edge", table.dtype)
            yield ArrayKey(role="edge_data", type=type, name=name), column


def _rows_in_relation(place: int, edges: Array) -> Array:
    """For each CSC position, its row in one relation, or -1 if it is of another."""
    return np.where(edges[:, 2] == place, edges[:, 3], -1)


def _written_by_preprocessor(form: Form, fused: Fused) -> bool:
    """Only DGL's preprocessor records the MD5 of the graph file that it wrote."""
    if form.locate(HASH_FILE) not in form.tree:
        return False
    with fused.file.open() as graph, form[HASH_FILE].open() as hashes:
        digest = hashlib.file_digest(cast(Any, graph), lambda: hashlib.md5(usedforsecurity=False))
        return digest.hexdigest().encode() in hashes.read()
