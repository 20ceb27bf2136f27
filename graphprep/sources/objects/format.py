"""A networkx or PyG object as a source. Their classes are known by name, so neither is imported."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from graphprep.recipe.type_names import GRAPHS
from graphprep.runtime.errors import InputError, warn
from graphprep.runtime.wording import some_of
from graphprep.sources.assembly import Assembly
from graphprep.sources.attributed import AttributedGraph, attributed_source
from graphprep.sources.checked_splits import SPLIT_NAMES
from graphprep.sources.io.tree import Tree
from graphprep.sources.objects.pyg_graph import add_graph
from graphprep.sources.objects.pyg_links import LABEL_INDEXES
from graphprep.sources.objects.pyg_set import add_graph_set
from graphprep.sources.objects.pyg_values import as_values
from graphprep.sources.protocol import Request
from graphprep.sources.source import Source

OBJECT_LAYOUTS = ("networkx", "pyg")


@dataclass(frozen=True)
class ObjectTree(Tree):
    """It stands where a format's files would."""

    graph: Any


def is_instance(value: object, library: str, *names: str) -> bool:
    classes = type(value).__mro__
    return any(c.__module__.partition(".")[0] == library and c.__name__ in names for c in classes)


def layout_of(value: object) -> str | None:
    if is_instance(value, "networkx", "Graph"):
        return "networkx"
    first = value[0] if isinstance(value, list | tuple) and value else value
    return "pyg" if is_instance(first, "torch_geometric", "BaseData", "Dataset") else None


def open_object(request: Request) -> Source:
    assert isinstance(request.tree, ObjectTree)
    graph, assembly = request.tree.graph, Assembly(request, request.tree.root)
    request.note(f"{assembly.name}: in memory")
    if request.recipe.layout == "networkx":
        source = attributed_source(request, assembly, AttributedGraph.of(graph))
    else:
        _add_pyg(request, assembly, graph)
        source = assembly.source()
    # A caller in Python sees no summary unless it asks for one.
    if assembly.left_out:
        warn(f"{assembly.name}: left out: {some_of(assembly.left_out)}")
    return source


def _add_pyg(request: Request, assembly: Assembly, given: Any) -> None:
    graphs = given
    if is_instance(given, "torch_geometric", "Batch"):
        graphs = given.to_data_list()
    elif is_instance(given, "torch_geometric", "BaseData"):
        graphs = [given]
    if not len(graphs):
        raise InputError("it holds no graph", file=assembly.name)
    first = graphs[0]
    if len(graphs) == 1 and isinstance(first, tuple):
        graphs, first = first, first[0]  # The dataset's transform splits its links.
    if not is_instance(first, "torch_geometric", "BaseData"):
        cause = f"it holds a {type(first).__name__}, and not a graph"
        raise InputError(cause, file=assembly.name, remedy="Convert each part by itself.")
    has_links = any(name in store for store in first.stores for name in LABEL_INDEXES)
    if len(graphs) == 1:
        add_graph(assembly, first, {})
    elif has_links and isinstance(graphs, tuple) and len(graphs) == len(SPLIT_NAMES):
        add_graph(assembly, first, dict(zip(SPLIT_NAMES, graphs, strict=True)))
    else:
        add_graph_set(assembly, (graphs[at] for at in range(len(graphs))), request.scratch)
    # `ogb`'s datasets keep their splits beside their graphs.
    if hasattr(type(given), "get_idx_split"):
        _add_index_splits(assembly, given)
    if hasattr(type(given), "get_edge_split"):
        assembly.leave_out("get_edge_split()", "convert OGB's own folder to get its splits")


def _add_index_splits(assembly: Assembly, dataset: Any) -> None:
    if not np.array_equal(dataset.indices(), np.arange(dataset.len())):
        assembly.leave_out("get_idx_split()", "it numbers the graphs of the whole dataset")
        return
    for split, entry in dataset.get_idx_split().items():
        only_type = None if assembly.graphs is None else GRAPHS
        for type, ids in (entry if isinstance(entry, dict) else {only_type: entry}).items():
            assembly.add_split(split, np.asarray(as_values(ids)), type)
