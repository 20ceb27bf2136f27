"""OGB's csv.gz layout, homogeneous and heterogeneous."""

import re

import numpy as np

from graphprep.recipe.type_names import DEFAULT_EDGE_TYPE, DEFAULT_NODE_TYPE
from graphprep.runtime.errors import InputError
from graphprep.sources.io.csv_table import CsvTable
from graphprep.sources.io.text_table import TextTable, read_text_rows
from graphprep.sources.io.tree import File
from graphprep.sources.ogb.contents import Contents, GraphSizes, declared_columns, read_counts
from graphprep.sources.ogb.node_splits import flagged_types, read_splits
from graphprep.sources.protocol import Request
from graphprep.sources.source import edge_type_name
from graphprep.store.manifest import Role


def describe(request: Request) -> Contents:
    tree, contents = request.tree, Contents()
    typed = "raw/triplet-type-list.csv.gz" in tree or "raw/num-node-dict.csv.gz" in tree
    if typed:
        contents.node_counts = _typed_node_counts(tree["raw/num-node-dict.csv.gz"])
        node_folders = {name: f"raw/node-feat/{name}" for name in contents.node_counts}
        triples = tree["raw/triplet-type-list.csv.gz"]
        edge_folders = {
            edge_type_name(triple, triples.name): "raw/relations/" + "___".join(triple)
            for triple in read_text_rows(triples)
        }
    else:
        counts = read_counts(CsvTable(tree["raw/num-node-list.csv.gz"], 1))
        contents.node_counts = {DEFAULT_NODE_TYPE: counts}
        node_folders, edge_folders = {DEFAULT_NODE_TYPE: "raw"}, {DEFAULT_EDGE_TYPE: "raw"}

    for name, folder in edge_folders.items():
        contents.edges[name] = CsvTable(tree[f"{folder}/edge.csv.gz"], 2)
        sizes = CsvTable(tree[f"{folder}/num-edge-list.csv.gz"], 1)
        contents.edge_counts[name] = read_counts(sizes)
        _add_columns(request, contents, "edge_data", name, folder)
    for name, folder in node_folders.items():
        _add_columns(request, contents, "node_data", name, folder)

    task = request.recipe.task
    if task.level == "graph":
        reader = TextTable if task.kind == "subtoken" else CsvTable
        contents.add_column("graph_data", None, "label", reader(tree["raw/graph-label.csv.gz"]))
    elif task.level == "node" and typed:
        for name in flagged_types(tree["raw/nodetype-has-label.csv.gz"]):
            labels = CsvTable(tree[f"raw/node-label/{name}/node-label.csv.gz"])
            contents.add_column("node_data", name, "label", labels)
    elif task.level == "node":
        labels = CsvTable(tree["raw/node-label.csv.gz"])
        contents.add_column("node_data", DEFAULT_NODE_TYPE, "label", labels)
    contents.splits = read_splits(request, typed, contents.node_counts)
    return contents


def _typed_node_counts(file: File) -> dict[str, GraphSizes]:
    rows = read_text_rows(file)
    if len(rows) != 2 or not len(rows[0]) == len(set(rows[0])) == len(rows[1]):
        raise InputError("expected a header of node types and one row of counts", file=file.name)
    for count in rows[1]:
        if not re.fullmatch(r"[0-9]{1,18}", count):
            raise InputError(f"{count!r} is not a count", file=file.name, place="line 2")
    return {n: GraphSizes(np.array([int(c)]), file.name) for n, c in zip(*rows, strict=True)}


def _add_columns(request: Request, contents: Contents, role: Role, type: str, folder: str) -> None:
    tree, kind = request.tree, role.removesuffix("_data")
    extras = tree.matching(rf"{re.escape(folder)}/{kind}_([^/]+)\.csv\.gz")
    paths = {match[1]: match[0] for match in extras}
    for name in sorted(declared_columns(request.recipe, role, type).keys() - {"feat"} - set(paths)):
        # ogbn-proteins ships `species.csv.gz`, which `ogb` renames at its first load.
        bare = f"{folder}/{name}.csv.gz"
        paths[name] = bare if bare in tree else f"{folder}/{kind}_{name}.csv.gz"
    features = f"{folder}/{kind}-feat.csv.gz"
    if features in tree or "feat" in declared_columns(request.recipe, role, type):
        contents.add_column(role, type, "feat", CsvTable(tree[features]))
    for name, path in paths.items():
        contents.add_column(role, type, name, CsvTable(tree[path]))
