"""Everything in a synthetic dataset, as lazy tables and apart from any file layout."""

from dataclasses import dataclass

import msgspec

from graphprep.recipe.schema import DeclaredColumn, Entities, Recipe
from graphprep.recipe.type_names import DEFAULT_EDGE_TYPE, DEFAULT_NODE_TYPE, endpoints
from graphprep.synthetic.column_values import (
    RandomSplits,
    edge_column,
    labels,
    node_column,
    one_hot,
    relation_ids,
)
from graphprep.synthetic.counts import ScaledCounts, stores_both_directions
from graphprep.synthetic.edge_lists import SmallGraphs, heavy_tailed_ends, sorted_ends
from graphprep.synthetic.lazy_arrays import LazyArray, SeedTree, chained, constant


@dataclass(frozen=True)
class RandomNodes:
    per_graph: LazyArray
    columns: dict[str, LazyArray]


@dataclass(frozen=True)
class RandomEdges:
    per_graph: LazyArray
    # Sources and destinations, in chunks of equal lengths.
    one_way: tuple[LazyArray, LazyArray]
    columns: dict[str, LazyArray]
    # Whether the raw rows go on with every edge reversed.
    mirrored: bool

    @property
    def ends(self) -> tuple[LazyArray, LazyArray]:
        if self.mirrored:
            return chained(*self.one_way), chained(*reversed(self.one_way))
        return self.one_way


@dataclass(frozen=True)
class RandomGraph:
    seed: SeedTree
    counts: ScaledCounts
    nodes: dict[str, RandomNodes]
    edges: dict[str, RandomEdges]
    # A link task has no labels, and its splits come from link_files.py.
    labels: LazyArray | None
    splits: dict[str, LazyArray]


def make_graph(
    recipe: Recipe, counts: ScaledCounts, seed: SeedTree, feature_width: int | None
) -> RandomGraph:
    splits = None
    if recipe.task.level != "link":
        labelled = counts.graphs or counts.nodes[recipe.labelled_type]
        splits = RandomSplits(seed / "splits", labelled, counts.splits)

    if counts.graphs:
        (num_nodes,), (num_edges,) = counts.nodes.values(), counts.edges.values()
        small = SmallGraphs(seed, counts.graphs, num_nodes, num_edges)
        per_graph = dict(zip((DEFAULT_NODE_TYPE, DEFAULT_EDGE_TYPE), small.sizes(), strict=True))
        ends = {DEFAULT_EDGE_TYPE: small.ends()}
    else:
        per_graph = {name: constant(1, n) for name, n in (counts.nodes | counts.edges).items()}
        ends = {name: _ends(recipe, counts, seed, name) for name in counts.edges}

    nodes = {}
    for kind, rows in counts.nodes.items():
        own_splits = splits if kind == recipe.labelled_type and not counts.graphs else None
        columns = {}
        for name, column in _columns(recipe.nodes, kind, feature_width).items():
            own_seed = seed / "nodes" / kind / name
            # The only integer features of a link task, ogbl-ppa's, are one-hot.
            if recipe.task.level == "link" and name == "feat" and "int" in column.dtype:
                columns[name] = one_hot(own_seed, column, rows)
            else:
                columns[name] = node_column(own_seed, name, column, rows, own_splits)
        nodes[kind] = RandomNodes(per_graph[kind], columns)

    edges, mirrored = {}, stores_both_directions(recipe)
    for relation, (kind, rows) in enumerate(counts.edges.items()):
        columns = {
            name: edge_column(seed / "edges" / kind / name, name, column, rows, relation)
            for name, column in _columns(recipe.edges, kind, feature_width).items()
        }
        if counts.has_reltype and counts.heterogeneous:
            columns["reltype"] = constant(rows, relation)
        elif counts.has_reltype:
            columns["reltype"] = relation_ids(seed / "relations", rows, counts.relations)
        edges[kind] = RandomEdges(per_graph[kind], ends[kind], columns, mirrored)

    if splits is None:
        return RandomGraph(seed, counts, nodes, edges, None, {})
    ids = {name: splits.ids(name) for name in counts.splits}
    return RandomGraph(seed, counts, nodes, edges, labels(seed / "labels", recipe, splits), ids)


def _ends(
    recipe: Recipe, counts: ScaledCounts, seed: SeedTree, edge_type: str
) -> tuple[LazyArray, LazyArray]:
    source, destination = endpoints(edge_type)
    rows, hubs = counts.edges[edge_type], seed / "hubs"
    if stores_both_directions(recipe):
        rows //= 2
    # OGB's MAG240M baselines rely on edges that are sorted by source.
    sources = sorted_ends if recipe.layout == "lsc-npy" else heavy_tailed_ends
    return (
        sources(seed / "sources" / edge_type, hubs / source, rows, counts.nodes[source]),
        heavy_tailed_ends(
            seed / "destinations" / edge_type, hubs / destination, rows, counts.nodes[destination]
        ),
    )


def _columns(
    types: dict[str, Entities], kind: str, float_width: int | None
) -> dict[str, DeclaredColumn]:
    return {
        name: msgspec.structs.replace(column, width=min(column.width, float_width))
        if float_width and column.dtype.startswith("float")
        else column
        for name, column in types.get(kind, Entities()).columns.items()
    }
