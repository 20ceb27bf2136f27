"""A GraphBolt OnDiskDataset as a `Source`."""

import re
from pathlib import Path

from graphprep.recipe.schema import RECIPE_VERSION, Recipe
from graphprep.sources.checked_splits import checked_splits
from graphprep.sources.graphbolt.features import read_columns
from graphprep.sources.graphbolt.forms import data_tree, find_forms, metadata_tree
from graphprep.sources.graphbolt.fused import read_fused
from graphprep.sources.graphbolt.graph_types import OnDiskGraph
from graphprep.sources.graphbolt.preprocessed import preprocessed_graph, unmatched_edge_data
from graphprep.sources.graphbolt.raw_form import raw_graph
from graphprep.sources.graphbolt.repairs import ArrayOpener
from graphprep.sources.graphbolt.tasks import read_tasks
from graphprep.sources.io.byte_table import ByteTable
from graphprep.sources.io.tree import is_archive
from graphprep.sources.protocol import Origin, Request, SourceFormat
from graphprep.sources.source import Source
from graphprep.store.split_keys import IdCounts

# It travels with the dataset, for the keys that mean something only to its author.
_METADATA_COPY = "mapping/graphbolt_metadata.yaml"


def _recognise(path: Path) -> Origin | None:
    if not (path.is_dir() or is_archive(path)) or not (forms := find_forms(metadata_tree(path))):
        return None
    name = re.sub(r"^\W|[^\w.+ -]", "_", forms[0].metadata.dataset_name or "graphbolt")
    return Origin(Recipe(recipe_version=RECIPE_VERSION, name=name, layout="graphbolt"), path)


def _open(request: Request) -> Source:
    opener, graph = _open_graph(request)
    tasks = read_tasks(opener, graph)
    counts = IdCounts(graph.nodes, len(graph.relations), None)
    splits, split_columns = checked_splits(tasks.splits, counts)
    columns = read_columns(opener, graph, tasks.labels)
    opener.report()
    return Source(
        node_counts=graph.nodes,
        relations=graph.relations,
        edge_lists=graph.edge_lists,
        columns=columns | tasks.labels | split_columns,
        splits=splits,
        task=tasks.first,
        files={_METADATA_COPY: ByteTable(opener.form.file)},
    )


def _open_graph(request: Request) -> tuple[ArrayOpener, OnDiskGraph]:
    """The preprocessed form is what DGL trains on, so it wins unless the raw one has more."""
    form, *others = find_forms(request.tree)
    raw = next((other for other in others if other.metadata.graph and not other.missing()), None)
    opener, topology = ArrayOpener(request, form), form.metadata.graph_topology
    if form.metadata.graph:
        return opener, raw_graph(opener, form.metadata.graph)
    assert topology is not None
    if raw and (missing := form.missing()):
        reason = f"{missing[0]} is missing"
    else:
        fused = read_fused(form[topology.path], request.progress)
        if not (raw and (unmatched := unmatched_edge_data(form, fused))):
            return opener, preprocessed_graph(opener, fused)
        reason = f"the preprocessed graph has no edge IDs for {', '.join(unmatched)}"
    assert raw.metadata.graph is not None
    opener = ArrayOpener(request, raw, [f"the raw files were read, because {reason}"])
    return opener, raw_graph(opener, raw.metadata.graph)


FORMAT = SourceFormat(("graphbolt",), lambda path, _: data_tree(path), _open, _recognise)
