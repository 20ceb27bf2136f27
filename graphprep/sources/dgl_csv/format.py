"""Recognising a DGL CSV folder by its `meta.yaml`, and the files that it names."""

import re
from pathlib import Path

from graphprep.recipe.schema import Recipe
from graphprep.runtime.errors import InputError
from graphprep.sources.dgl_csv.meta import META, read_meta
from graphprep.sources.io.tree import Tree, folder_tree
from graphprep.sources.landmarks import files_in, named_origin, tree_around
from graphprep.sources.protocol import Origin, Request, SourceFormat
from graphprep.sources.source import Source

# Other tools write a meta.yaml too.
_OWN_KEY = re.compile(rb"\b(node|edge)_data[\"']?\s*:")


def _find(path: Path) -> Tree | None:
    tree = files_in(path.parent) if path.name == META else tree_around(path, META)
    if tree is None or META not in tree:
        return None
    with tree[META].open() as stream:
        return tree if _OWN_KEY.search(stream.read(2**20) or b"") else None


def _recognise(path: Path) -> Origin | None:
    tree = _find(path)
    return None if tree is None else named_origin(read_meta(tree).dataset_name, "dgl-csv", path)


def _tree(path: Path, _: Recipe) -> Tree:
    if (tree := _find(path)) is None:
        raise InputError(f"it is no DGL CSV dataset: it has no {META} of one", file=path)
    if path.is_file() and path.name != META:
        return tree
    root = Path(tree.root)
    named = {root / table.path for table in read_meta(tree).tables()}
    return folder_tree(root, sorted({*tree.on_disk, *filter(Path.is_file, named)}))


def _open(request: Request) -> Source:
    # pyarrow is slow to import.
    from graphprep.sources.dgl_csv.graph import read_graphs

    return read_graphs(request, read_meta(request.tree))


FORMAT = SourceFormat(("dgl-csv",), _tree, _open, _recognise, allows_output_inside=True)
