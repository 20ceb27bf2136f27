"""How many graphs, nodes, edges and split members a recipe has at a given scale."""

from dataclasses import dataclass

from graphprep.errors import InputError
from graphprep.recipe import Entities, Recipe
from graphprep.store.manifest import DEFAULT_EDGE_TYPE, DEFAULT_NODE_TYPE, endpoints

# Floors for tiny scales. Five test papers fill both of MAG240M's test-dev and test-challenge.
MIN_ITEMS, MIN_EDGES, MIN_SPLIT = 32, 64, 5

# Stand-ins for counts that a recipe lacks. The per-graph averages are ogbg-molpcba's.
DEFAULT_GRAPHS, NODES_PER_GRAPH, EDGES_PER_GRAPH = 100_000, 26, 28
DEFAULT_NODES, EDGES_PER_NODE = 100_000, 10
DEFAULT_SPLIT_SHARES = {"train": 0.8, "valid": 0.1, "test": 0.1}


@dataclass(frozen=True)
class Counts:
    # None for a single graph.
    graphs: int | None
    nodes: dict[str, int]
    edges: dict[str, int]
    splits: dict[str, int]

    @property
    def heterogeneous(self) -> bool:
        return (*self.nodes, *self.edges) != (DEFAULT_NODE_TYPE, DEFAULT_EDGE_TYPE)


def scaled_counts(recipe: Recipe, scale: float) -> Counts:
    edges = dict(sorted(recipe.edges.items())) or {DEFAULT_EDGE_TYPE: Entities()}
    for name in edges:
        if name.count(":") != 2:
            raise InputError(f"the edge type {name!r} is not src:relation:dst", file=recipe.name)
    node_types = {*recipe.nodes, *(end for name in edges for end in endpoints(name))}
    nodes = {name: recipe.nodes.get(name, Entities()) for name in sorted(node_types)}
    count = _many_graphs if recipe.task.level == "graph" else _one_graph
    return count(recipe, nodes, edges, scale)


def _one_graph(
    recipe: Recipe, nodes: dict[str, Entities], edges: dict[str, Entities], scale: float
) -> Counts:
    if recipe.labelled_type not in nodes:
        raise InputError(
            f"the labelled type {recipe.labelled_type!r} is not a node type",
            file=recipe.name,
            remedy=f"Set task.node_type to one of: {', '.join(nodes)}.",
        )
    default = max(DEFAULT_NODES, sum(recipe.split_sizes.values()))
    full_nodes = {name: kind.count or default for name, kind in nodes.items()}
    full_edges = {
        name: kind.count or EDGES_PER_NODE * full_nodes[endpoints(name)[0]]
        for name, kind in edges.items()
    }
    node_counts = {name: _scaled(full, scale, MIN_ITEMS) for name, full in full_nodes.items()}
    return Counts(
        graphs=None,
        nodes=node_counts,
        edges={name: _scaled(full, scale, MIN_EDGES) for name, full in full_edges.items()},
        splits=_splits(recipe, full_nodes[recipe.labelled_type], node_counts[recipe.labelled_type]),
    )


def _many_graphs(
    recipe: Recipe, nodes: dict[str, Entities], edges: dict[str, Entities], scale: float
) -> Counts:
    if recipe.layout == "lsc-npy" or (*nodes, *edges) != (DEFAULT_NODE_TYPE, DEFAULT_EDGE_TYPE):
        raise InputError(
            "a graph-level task needs untyped graphs in the layout ogb-csv or ogb-npz",
            file=recipe.name,
        )
    full_graphs = recipe.num_graphs or DEFAULT_GRAPHS
    full_nodes = nodes[DEFAULT_NODE_TYPE].count or NODES_PER_GRAPH * full_graphs
    full_edges = edges[DEFAULT_EDGE_TYPE].count or EDGES_PER_GRAPH * full_graphs
    if full_nodes < 2 * full_graphs:
        raise InputError("the graphs must average two nodes or more", file=recipe.name)
    graphs = _scaled(full_graphs, scale, MIN_ITEMS)
    return Counts(
        graphs=graphs,
        nodes={DEFAULT_NODE_TYPE: full_nodes * graphs // full_graphs},
        edges={DEFAULT_EDGE_TYPE: max(1, full_edges * graphs // full_graphs)},
        splits=_splits(recipe, full_graphs, graphs),
    )


def _splits(recipe: Recipe, full_count: int, count: int) -> dict[str, int]:
    floor = max(1, min(MIN_SPLIT, count // 6))
    published = recipe.split_sizes
    if published:
        sizes = {name: _scaled(size, count / full_count, floor) for name, size in published.items()}
    else:
        sizes = {name: max(floor, int(count * part)) for name, part in DEFAULT_SPLIT_SHARES.items()}
    spare = count - sum(sizes.values())
    largest = max(sizes, key=sizes.__getitem__)
    # The largest split absorbs the rounding, so splits that cover everything still do.
    if spare < 0 or sum(published.values()) in (0, full_count):
        sizes[largest] += spare
    if sizes[largest] < 1 or sum(published.values()) > full_count:
        raise InputError(f"the splits do not fit in {full_count:,} items", file=recipe.name)
    return sizes


def _scaled(count: int, scale: float, floor: int) -> int:
    return max(round(count * scale), min(count, floor))
