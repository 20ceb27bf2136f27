"""The graph that named arrays hold. A name proposes an array's role, and its shape must agree."""

import math
import re

import numpy as np

from graphprep.recipe.type_names import DEFAULT_EDGE_TYPE
from graphprep.runtime.doubts import doubt
from graphprep.runtime.dtypes import Array
from graphprep.runtime.wording import counted, some_of
from graphprep.sources.arrays.edges import FoundEdges, find_edges
from graphprep.sources.arrays.labels import add_node_labels
from graphprep.sources.arrays.members import NamedArray, SparseArray, decoded
from graphprep.sources.arrays.names import ArrayNames, is_held_out, split_named
from graphprep.sources.arrays.sparse import CsrEntries
from graphprep.sources.assembly import Assembly
from graphprep.sources.edge_masks import MaskedEdges, add_masked_edges
from graphprep.sources.io.table import MAX_ROW_BYTES
from graphprep.sources.source import Source
from graphprep.store.manifest import Role


def graph_of_arrays(names: ArrayNames) -> Source:
    request, file, arrays, unread = names.request, names.file, names.arrays, names.unread
    request.note(f"{file}: {counted(len(arrays) + len(unread), 'named array')}")
    edges = find_edges(names)
    assembly = Assembly(request, file)
    assembly.add_nodes(edges.num_nodes)
    _add_edges(names, assembly, edges)
    if found := names.take("features", "the features `feat`"):
        _add_column(names, assembly, "node_data", "feat", found)
    if found := names.take("labels", "the labels"):
        add_node_labels(names, assembly, found, edges.num_nodes)
    if found := names.take("node names", "the names of the nodes"):
        _add_node_names(assembly, found.load(request))
    _add_splits(names, assembly, edges)
    for name in list(arrays):
        _add_other(names, assembly, name, edges)
    for name, why in unread.items():
        assembly.leave_out(name, why)
    if lost := names.unread_with_roles():
        doubt(
            f"{some_of(lost)} cannot be read, so the dataset has no such values; save them as "
            "plain arrays of numbers to keep them",
            file=file,
        )
    return assembly.source()


def _add_edges(names: ArrayNames, assembly: Assembly, edges: FoundEdges) -> None:
    request, count = names.request, edges.count
    masks = {}
    for name, array in list(names.arrays.items()):
        split = split_named(name)
        if split and array.shape == (count,) and _is_of_edges(name, array, edges):
            values = array.load(request)
            if np.isin(values, (0, 1)).all():
                masks[split] = values.astype(bool)
                names.use(name, f"the edges of {split}")
    if not masks:
        for type, pairs in edges.pairs.items():
            assembly.add_edges(pairs, type)
        for type, weights in edges.weights.items():
            assembly.add_column("edge_data", "weight", weights, type)
        return
    columns, edges.are_masked = {}, True
    for name, array in list(names.arrays.items()):
        if _is_of_edges(name, array, edges) and array.dtype.kind in "biuf":
            column = names.edge_column(name)
            columns[column] = names.use(name, f"the edge column `{column}`").load(request)
    held = edges.load(request)
    add_masked_edges(request, assembly, {DEFAULT_EDGE_TYPE: MaskedEdges(held, columns, masks)})


def _is_of_edges(name: str, array: NamedArray, edges: FoundEdges) -> bool:
    """Where there are as many edges as nodes, only the name can tell."""
    if array.shape[:1] != (edges.count,):
        return False
    return edges.count != edges.num_nodes or bool(re.search("edge|^weights?$", name, re.I))


def _add_column(
    names: ArrayNames, assembly: Assembly, role: Role, name: str, array: NamedArray
) -> None:
    rows = sum(assembly.node_counts.values())
    transposed = role == "node_data" and array.shape[1:] == (rows,) and not array.is_square
    transposed &= not isinstance(array, SparseArray)
    row_shape = array.shape[:1] if transposed else array.shape[1:]
    if array.dtype.kind in "US":
        assembly.add_column(role, name, array.load(names.request))
    elif math.prod(row_shape) * array.dtype.itemsize > MAX_ROW_BYTES:
        cause = f"`{name}` is left out: rows of shape {row_shape} are too wide to store densely"
        doubt(cause, file=names.file)
    elif name == "feat" and not row_shape:
        assembly.add_column(role, name, array.load(names.request)[:, None])
    else:
        assembly.add_column(role, name, array.table(transposed))


def _add_node_names(assembly: Assembly, names: Array) -> None:
    if names.ndim == 1 and names.dtype.kind in "iuU" and len(np.unique(names)) == len(names):
        assembly.add_original_ids(names)
    else:
        assembly.add_column("node_data", "node_names", names)


def _add_splits(names: ArrayNames, assembly: Assembly, edges: FoundEdges) -> None:
    """The values tell a mask from a list, because DGraph's `train_mask` lists nodes."""
    lists = {}
    for name, array in list(names.arrays.items()):
        split = split_named(name)
        if not split or array.dtype.kind not in "biuf" or array.shape == (edges.num_nodes,) * 2:
            continue
        values = array.load(names.request)
        if edges.num_nodes in values.shape and np.isin(values, (0, 1)).all():
            assembly.add_split(split, values.astype(bool))
        elif values.ndim == 1 and values.dtype.kind != "b" and "edge" not in name.lower():
            lists[split] = values
        else:
            continue
        names.use(name, f"the nodes of {split}")
    seeds, first = np.concatenate([[], *lists.values()]), edges.first_id
    if len(seeds) and not first:
        first = names.first_id("the splits", seeds.min(), seeds.max(), edges.num_nodes)
    for split, values in lists.items():
        assembly.add_split(split, values - first)


def _add_other(names: ArrayNames, assembly: Assembly, name: str, edges: FoundEdges) -> None:
    array = names.arrays[name]
    is_column = array.dtype.kind in "biuf" or (array.dtype.kind in "US" and len(array.shape) == 1)
    if array.shape == (edges.num_nodes,) * 2 or (is_held_out(name) and 2 in array.shape):
        is_column = False
    if is_column and _is_of_edges(name, array, edges) and not edges.are_masked:
        column = names.edge_column(name)
        names.use(name, f"the edge column `{column}`")
        _add_column(names, assembly, "edge_data", column, array)
    elif is_column and array.shape[:1] == (edges.num_nodes,) and not name.endswith("_names"):
        column = f"{name}_2" if name in ("feat", "label") else name
        names.use(name, f"the node column `{column}`")
        _add_column(names, assembly, "node_data", column, array)
    else:
        assembly.leave_out(name, f"of shape {array.shape}: no column of nodes or of listed edges")
        if split_named(name) or is_held_out(name):
            leaked = _count_leaked(names, assembly, array, edges) if is_held_out(name) else 0
            leak = f", and the graph joins the ends of {counted(leaked, 'held-out edge')} of it"
            doubt(
                f"{name} looks like a split, but is left out{leak if leaked else ''}; only masks, "
                "and lists of nodes, are read as splits",
                file=names.file,
            )


def _count_leaked(
    names: ArrayNames, assembly: Assembly, array: NamedArray, edges: FoundEdges
) -> int:
    """The array may be a square matrix or a list of pairs."""
    if array.dtype.kind not in "biuf" or len(array.shape) != 2:
        return 0
    if array.shape == (edges.num_nodes,) * 2:
        entries = decoded(names.request, CsrEntries(array.csr(names.request)))
        links = np.concatenate([np.empty((0, 2), np.int64), *entries])
    elif 2 in array.shape:
        values = np.nan_to_num(array.load(names.request))
        links = (values if array.shape[1] == 2 else values.T).astype(np.int64) - edges.first_id
    else:
        return 0
    audit = assembly.link_audit()
    return int(np.any([audit.joined(links, type, type) for type in edges.pairs], axis=0).sum())
