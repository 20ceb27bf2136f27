"""What docs/subgraphs.md promises, in plain Python over global IDs."""

import numpy as np

import graphprep

GENERATED = {"_parent_id", "_parent_row", "_owner", "_subgraph"}


def edges_of(ds):
    """(source, destination, type, row or None), in stored order."""
    graph, count = ds.graph, ds.graph.num_edges
    destinations = np.arange(graph.num_nodes).repeat(np.diff(graph.indptr))
    types = [0] * count if graph.type_per_edge is None else graph.type_per_edge.tolist()
    rows = [None] * count if graph.edge_ids is None else graph.edge_ids.tolist()
    return list(zip(graph.indices.tolist(), destinations.tolist(), types, rows, strict=True))


def offsets_of(ds):
    return dict(zip(ds.node_types, ds.graph.node_type_offset.tolist(), strict=False))


def parent_ids(piece, parent):
    first = offsets_of(parent)
    return [
        first[t] + i for t in piece.node_types for i in piece.node_data[t]["_parent_id"].tolist()
    ]


def split_rows(ds, ids=None):
    """By (split, type, whether they are shared negatives): rows of (nodes, other values)."""
    first, found = offsets_of(ds), {}
    for split, by_type in ds.splits.items():
        for type, arrays in by_type.items():
            lists = {n: a.tolist() for n, a in arrays.items() if not n.endswith("_neg")}
            groups = [lists, {"edge": arrays["edge_neg"].tolist()} if "edge_neg" in arrays else {}]
            for negative, group in enumerate(groups):
                rows = found[split, type, negative] = []
                for values in zip(*group.values(), strict=True):
                    row = dict(zip(group, values, strict=True))
                    nodes = [first[t] + i for t, i in _take_nodes(ds, type, row)]
                    rows.append(([ids[n] for n in nodes] if ids else nodes, row))
    return found


def _take_nodes(ds, type, row):
    if type in ds.node_types:
        return [(type, row.pop("seeds"))]
    if "hrt" in row or "hr" in row:
        head, row["relation"], *tail = row.pop("hrt", None) or row.pop("hr")
        return [("node", i) for i in (head, *tail, *([row.pop("t")] if "t" in row else []))]
    if type == "_triples":
        return [(ds.node_types[row.get(f"{e}_type", 0)], row.pop(e)) for e in ("head", "tail")]
    pair = row.pop("edge", None) or row.pop("seeds", None)
    pair = pair or (row.pop("source_node"), row.pop("target_node"))
    return list(zip(type.split(":")[::2], pair, strict=True))


def check_subset(piece, parent, nodes=None, types=None):
    nodes = set(parent_ids(piece, parent)) if nodes is None else set(nodes)
    kept = [types is None or name in types for name in parent.edge_types]
    edges = [e for e in edges_of(parent) if e[0] in nodes and e[1] in nodes and kept[e[2]]]

    def keeps(type, ends, rest):
        name = parent.edge_types[rest["relation"]] if "relation" in rest else type
        return nodes >= set(ends) and (types is None or name in (*types, *parent.node_types))

    _check(piece, parent, nodes, edges, keeps)


def check_part(piece, parent, owners, index, halo):
    owned = {node for node, owner in enumerate(owners) if owner == index}
    nodes, inner, every = set(owned), owned, edges_of(parent)
    for hop in range(halo):
        inner = set(nodes)
        nodes |= {u for u, v, *_ in every if v in inner}
        if hop == 0:
            rows = (row for rows in split_rows(parent).values() for row in rows)
            nodes |= {ends[0] for ends, _ in rows if ends[-1] in owned}
    edges = [edge for edge in every if edge[1] in inner and edge[0] in nodes]
    _check(piece, parent, nodes, edges, lambda _, ends, __: ends[-1] in owned and ends[0] in nodes)
    stored = [o for t in piece.node_types for o in piece.node_data[t]["_owner"].tolist()]
    assert stored == [owners[node] for node in sorted(nodes)]


def _check(piece, parent, nodes, edges, keeps):
    ids = parent_ids(piece, parent)
    assert ids == sorted(nodes)
    assert (piece.node_types, piece.edge_types) == (parent.node_types, parent.edge_types)
    assert piece.manifest.task == parent.manifest.task
    rows = [piece.edge_data[name].get("_parent_row") for name in piece.edge_types]
    found = [
        (ids[u], ids[v], type, None if row is None else rows[type][row])
        for u, v, type, row in edges_of(piece)
    ]
    assert found == edges
    for name in piece.node_types:
        _check_columns(piece, parent, name, "node_data", piece.node_data[name]["_parent_id"])
    for type, name in enumerate(piece.edge_types):
        if parent.graph.edge_ids is not None:
            assert rows[type].tolist() == sorted({e[3] for e in edges if e[2] == type})
            _check_columns(piece, parent, name, "edge_data", rows[type])
    assert split_rows(piece, ids) == {
        key: [row for row in rows if keeps(key[1], *row)]
        for key, rows in split_rows(parent).items()
    }


def _check_columns(piece, parent, type, role, rows):
    own, theirs = (getattr(ds, role)[type] for ds in (piece, parent))
    originals = {"_original_id"} if role == "node_data" else set()
    assert own.keys() - GENERATED == theirs.keys() - GENERATED | originals
    if originals:
        assert list(piece.original_ids(type)) == list(parent.original_ids(type)[rows])
    for name in theirs.keys() - GENERATED:
        found, expected = (
            piece.gather(type, name, range(len(own[name]))),
            parent.gather(type, name, rows),
        )
        np.testing.assert_array_equal(found, expected, strict=True)
        infos = [ds.manifest.find(role, name, type) for ds in (piece, parent)]
        assert len({(i.dtype, i.encoding, i.vocabulary) for i in infos if i}) <= 1


def assert_valid(path):
    report = graphprep.validate(path, device="cpu")
    assert report.ok, report.failures


def subgraphs(parent, selector_starts, grows_in=None, grows_out=None, max_hops=None):
    """The protocol, one node and one edge at a time. Returns sets, by their lowest node."""
    of = {node: {node} for node in range(parent.num_nodes()) if selector_starts(node)}
    frontier, hop, edges = set(of), 1, edges_of(parent)
    while frontier and (max_hops is None or hop <= max_hops):
        before = set(of)
        for position, (u, v, type, _) in enumerate(edges):
            for grows, near in ((grows_in, v), (grows_out, u)):
                if grows and near in frontier and grows(hop, u, v, type, position):
                    merged = of.get(u, {u}) | of.get(v, {v})
                    of.update(dict.fromkeys(merged, merged))
        frontier, hop = set(of) - before, hop + 1
    return [nodes for node, nodes in sorted(of.items()) if node == min(nodes)]
