"""MAG240M's tree of `.npy` files."""

import re

import numpy as np

from graphprep.errors import InputError
from graphprep.sources.contents import MAX_COUNT, Contents, Counts, Request, edge_type_name
from graphprep.sources.npy_table import NpyTable, edge_pairs
from graphprep.sources.splits import pickled_splits
from graphprep.sources.torch_pickle import read_pt


def describe(request: Request) -> Contents:
    tree, recipe = request.tree, request.recipe
    meta_file = tree["meta.pt"]
    meta = read_pt(meta_file, request.memory)
    if not isinstance(meta, dict) or not all(
        isinstance(key, str) and isinstance(value, int) and 0 <= value <= MAX_COUNT
        for key, value in meta.items()
    ):
        raise InputError("expected a dict of counts by node type", file=meta_file.name)
    contents = Contents(num_classes=meta.pop("num_classes", None))

    for type, count in meta.items():
        contents.node_counts[type] = Counts(np.array([count]), meta_file.name)
        found = tree.matching(rf"processed/{re.escape(type)}/node_([^/]+)\.npy")
        names = request.declared("node_data", type).keys() | {match[1] for match in found}
        for name in sorted(names | {"label"} if type == recipe.labelled_type else names):
            table = NpyTable(tree[f"processed/{type}/node_{name}.npy"])
            contents.add_column("node_data", type, name, table)

    folders = {match[1] for match in tree.matching(r"processed/([^/]+)/edge_index\.npy")}
    for folder in sorted(folders | {name.replace(":", "___") for name in recipe.edges}):
        table = edge_pairs(tree[f"processed/{folder}/edge_index.npy"])
        name = edge_type_name(folder.split("___"), table.name)
        contents.edges[name] = table
        contents.edge_counts[name] = Counts(np.array([table.rows]), table.name)

    contents.splits = pickled_splits(request, tree["split_dict.pt"], divide_test=True)
    return contents
