"""A GraphBolt OnDiskDataset as a `Source`."""

import re
from pathlib import Path

from graphprep.recipe import RECIPE_VERSION, Recipe
from graphprep.sources.byte_table import ByteTable
from graphprep.sources.contents import Request
from graphprep.sources.graphbolt.arrays import Arrays
from graphprep.sources.graphbolt.features import read_columns
from graphprep.sources.graphbolt.fused import read_fused
from graphprep.sources.graphbolt.graph import Graph
from graphprep.sources.graphbolt.layout import data_tree, find_forms, metadata_tree
from graphprep.sources.graphbolt.preprocessed import preprocessed_graph, unmatched_edge_data
from graphprep.sources.graphbolt.raw import raw_graph
from graphprep.sources.graphbolt.tasks import read_tasks
from graphprep.sources.source import Source
from graphprep.sources.splits import checked_splits
from graphprep.sources.tree import Tree
from graphprep.store.splits import IdCounts

# It travels with the dataset, for the keys that mean something only to its author.
_METADATA_COPY = "mapping/graphbolt_metadata.yaml"


def graphbolt_recipe(path: Path) -> Recipe | None:
    """None for anything that is not a GraphBolt dataset."""
    if not (forms := find_forms(metadata_tree(path))):
        return None
    name = re.sub(r"^\W|[^\w.+ -]", "_", forms[0].metadata.dataset_name or "graphbolt")
    return Recipe(recipe_version=RECIPE_VERSION, name=name, layout="graphbolt")


def graphbolt_tree(path: Path) -> Tree:
    return data_tree(path)


def open_graphbolt(request: Request) -> Source:
    arrays, graph = _open_graph(request)
    tasks = read_tasks(arrays, graph)
    counts = IdCounts(graph.nodes, len(graph.relations), None)
    splits, split_columns = checked_splits(tasks.splits, counts)
    columns = read_columns(arrays, graph, tasks.labels)
    arrays.report()
    return Source(
        node_counts=graph.nodes,
        relations=graph.relations,
        edge_lists=graph.edge_lists,
        columns=columns | tasks.labels | split_columns,
        splits=splits,
        task=tasks.first,
        files={_METADATA_COPY: ByteTable(arrays.form.file)},
    )


def _open_graph(request: Request) -> tuple[Arrays, Graph]:
    """The preprocessed form is what DGL trains on, so it wins unless the raw one has more."""
    form, *others = find_forms(request.tree)
    raw = next((other for other in others if other.metadata.graph and not other.missing()), None)
    arrays, topology = Arrays(request, form), form.metadata.graph_topology
    if form.metadata.graph:
        return arrays, raw_graph(arrays, form.metadata.graph)
    assert topology is not None
    if raw and (missing := form.missing()):
        reason = f"{missing[0]} is missing"
    else:
        fused = read_fused(form[topology.path], request.progress)
        if not (raw and (unmatched := unmatched_edge_data(form, fused))):
            return arrays, preprocessed_graph(arrays, fused)
        reason = f"the preprocessed graph has no edge IDs for {', '.join(unmatched)}"
    assert raw.metadata.graph is not None
    arrays = Arrays(request, raw, [f"the raw files were read, because {reason}"])
    return arrays, raw_graph(arrays, raw.metadata.graph)
