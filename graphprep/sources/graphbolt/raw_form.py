"""The graph of a raw dataset: an edge list for each type, in csv or numpy."""

from graphprep.recipe.type_names import DEFAULT_EDGE_TYPE, DEFAULT_NODE_TYPE
from graphprep.runtime.dtypes import index_dtype
from graphprep.sources.checked_ids import Ids
from graphprep.sources.graphbolt.features import column_key
from graphprep.sources.graphbolt.graph_types import OnDiskGraph, check_type_names
from graphprep.sources.graphbolt.metadata import EdgeEntry, RawGraph
from graphprep.sources.graphbolt.repairs import ArrayOpener
from graphprep.sources.io.csv_table import CsvTable
from graphprep.sources.io.npy_table import edge_pairs
from graphprep.sources.io.table import ChunkOptions, Table
from graphprep.sources.source import EdgeList, Relation
from graphprep.store.split_keys import end_ranges


def raw_graph(opener: ArrayOpener, graph: RawGraph) -> OnDiskGraph:
    file = opener.form.file.name
    node_types = [entry.type or DEFAULT_NODE_TYPE for entry in graph.nodes]
    edge_types = [entry.type or DEFAULT_EDGE_TYPE for entry in graph.edges]
    check_type_names(node_types, edge_types, file)
    nodes = {name: entry.num for name, entry in zip(node_types, graph.nodes, strict=True)}
    tables = {
        name: _edges(opener, entry, sum(nodes.values()))
        for name, entry in zip(edge_types, graph.edges, strict=True)
    }
    return OnDiskGraph(
        nodes,
        {name: Relation(table.rows or 0) for name, table in tables.items()},
        [EdgeList((name,), Ids(table, end_ranges(name, nodes))) for name, table in tables.items()],
        [
            (column_key(feature, nodes, tables, file), opener.open_feature(feature))
            for feature in graph.feature_data or ()
        ],
    )


def _edges(opener: ArrayOpener, entry: EdgeEntry, num_nodes: int) -> Table:
    file = opener.form[entry.path]
    if entry.format == "numpy":
        pairs = edge_pairs(file)
        opener.note_dtype(entry.path, pairs, index_dtype(num_nodes))
        return pairs
    # DGL reads it with pandas, which goes by the suffix too.
    table = CsvTable(file, 2, compressed=entry.path.endswith(".gz"))
    # The metadata gives no count, and lines are counted much faster than they are parsed.
    chunks = table.chunks(ChunkOptions(opener.request.budget.chunk_bytes))
    table.expect_rows(sum(chunk.rows for chunk in chunks), "a first reading")
    if not table.rows:
        opener.notes.append(f"{entry.path} is empty, so its type has no edges")
    return table
