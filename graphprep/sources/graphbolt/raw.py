"""The graph of a raw dataset: an edge list for each type, in csv or numpy."""

from graphprep.dtypes import index_dtype
from graphprep.sources.csv_table import CsvTable
from graphprep.sources.graphbolt.arrays import Arrays
from graphprep.sources.graphbolt.features import feature_key
from graphprep.sources.graphbolt.graph import Graph, check_types
from graphprep.sources.graphbolt.metadata import Edges, RawGraph
from graphprep.sources.ids import Ids
from graphprep.sources.npy_table import edge_pairs
from graphprep.sources.source import EdgeList, Relation
from graphprep.sources.table import Reading, Table
from graphprep.store.manifest import DEFAULT_EDGE_TYPE, DEFAULT_NODE_TYPE
from graphprep.store.splits import end_ranges


def raw_graph(arrays: Arrays, graph: RawGraph) -> Graph:
    file = arrays.form.file.name
    node_types = [entry.type or DEFAULT_NODE_TYPE for entry in graph.nodes]
    edge_types = [entry.type or DEFAULT_EDGE_TYPE for entry in graph.edges]
    check_types(node_types, edge_types, file)
    nodes = {name: entry.num for name, entry in zip(node_types, graph.nodes, strict=True)}
    tables = {
        name: _edges(arrays, entry, sum(nodes.values()))
        for name, entry in zip(edge_types, graph.edges, strict=True)
    }
    return Graph(
        nodes,
        {name: Relation(table.rows or 0) for name, table in tables.items()},
        [EdgeList((name,), Ids(table, end_ranges(name, nodes))) for name, table in tables.items()],
        [
            (feature_key(feature, nodes, tables, file), arrays.open_feature(feature))
            for feature in graph.feature_data or ()
        ],
    )


def _edges(arrays: Arrays, entry: Edges, num_nodes: int) -> Table:
    file = arrays.form[entry.path]
    if entry.format == "numpy":
        pairs = edge_pairs(file)
        arrays.note_dtype(entry.path, pairs, index_dtype(num_nodes))
        return pairs
    # DGL reads it with pandas, which goes by the suffix too.
    table = CsvTable(file, 2, compressed=entry.path.endswith(".gz"))
    # The metadata gives no count, and lines are counted much faster than they are parsed.
    chunks = table.chunks(Reading(arrays.request.budget.chunk_bytes))
    table.expect_rows(sum(chunk.rows for chunk in chunks), "a first reading")
    if not table.rows:
        arrays.notes.append(f"{entry.path} is empty, so its type has no edges")
    return table
