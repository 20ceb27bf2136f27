"""One graph of PyG's: a `Data`, `HeteroData` or `TemporalData`."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from graphprep.recipe.type_names import DEFAULT_EDGE_TYPE, DEFAULT_NODE_TYPE, endpoints
from graphprep.runtime.doubts import doubt
from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import InputError, warn
from graphprep.runtime.wording import counted
from graphprep.sources.assembly import Assembly, split_of
from graphprep.sources.objects import pyg_links
from graphprep.sources.objects.pyg_links import EdgeStore, pairs_of
from graphprep.sources.objects.pyg_values import (
    add_attribute,
    as_values,
    column_name,
    length,
    lists_ids,
    role_of,
)

_Stores = dict[str, dict[str, Any]]
_NO_ROWS = "it is not numbers or text with a row for each node or edge"


def add_graph(assembly: Assembly, data: Any, link_splits: Mapping[str, Any]) -> None:
    """`link_splits` are `RandomLinkSplit`'s graphs by split, of which `data` is the first."""
    nodes, attributes = _stores(data)
    edges = {type: _edge_store(assembly, own) for type, own in attributes.items()}
    if not edges:
        raise InputError("it has no edge_index", file=assembly.name)
    for type, own in nodes.items():
        assembly.add_nodes(_num_nodes(data, type, edges), type)
        own.pop("num_nodes", None)
    if hasattr(data, "edge_types"):
        for name in data.stores[0]:
            assembly.leave_out(name, "it belongs to no type of node or edge")
    else:
        _move_node_attributes(assembly, edges[DEFAULT_EDGE_TYPE], nodes[DEFAULT_NODE_TYPE])
    for type, store in edges.items():
        _find_link_splits(type, store, link_splits)
    dropped = {type: pyg_links.leaks(type, edges) for type in edges}
    for type, store in edges.items():
        _add_edges(assembly, type, store, dropped[type])
    # The type that has a training set has the task.
    for type in sorted(nodes, key=lambda type: "train_mask" not in nodes[type]):
        _add_node_attributes(assembly, type, nodes[type])


def _stores(data: Any) -> tuple[_Stores, _Stores]:
    """The attributes by node type and by edge type. Those of a `Data` all start as its edges'."""
    if hasattr(data, "edge_types"):
        edges = {":".join(type): dict(store.items()) for type, store in data.edge_items()}
        nodes = {end: dict[str, Any]() for type in data.edge_types for end in type[::2]}
        return nodes | {type: dict(store.items()) for type, store in data.node_items()}, edges
    own = dict(data.stores[0].items())
    own.pop("num_nodes", None)
    if "edge_index" not in own and {"src", "dst"} <= own.keys():
        own["edge_index"] = np.stack(
            [np.asarray(as_values(own.pop(end))) for end in ("src", "dst")]
        )
        names = {"t": "edge_time", "msg": "edge_attr", "y": "edge_y"}
        own = {names.get(name, name): value for name, value in own.items()}
    return {DEFAULT_NODE_TYPE: {}}, {DEFAULT_EDGE_TYPE: own}


def _edge_store(assembly: Assembly, own: dict[str, Any]) -> EdgeStore:
    splits = pyg_links.pop_named_links(own)
    if "edge_index" not in own and hasattr(own.get("adj_t"), "to_sparse_coo"):
        own |= _entries(own.pop("adj_t"), own)
    if "edge_index" in own:
        return EdgeStore(pairs_of(own.pop("edge_index"), "edge_index"), own, splits)
    if "edge" in splits.get("train", {}):
        return EdgeStore(splits["train"]["edge"], own, splits)
    remedy = "Give it one. For torch_sparse's `adj_t`, leave out the transform ToSparseTensor."
    raise InputError("it has no edge_index", file=assembly.name, remedy=remedy)


def _entries(transposed: Any, own: dict[str, Any]) -> dict[str, Any]:
    """ToSparseTensor leaves the other attributes of edges in the order of these entries."""
    entries = transposed.to_sparse_coo().coalesce()
    found, values = {"edge_index": entries.indices().flip(0)}, entries.values()
    name = "edge_weight" if values.dim() == 1 else "edge_attr"
    # A matrix without weights holds ones.
    if name not in own and not bool((values == 1).all()):
        found[name] = values
    return found


def _num_nodes(data: Any, type: str, edges: dict[str, EdgeStore]) -> int:
    store = dict(data.node_items()).get(type) if hasattr(data, "edge_types") else data
    if store is not None and (count := store.num_nodes) is not None:
        return int(count)
    doubt(f"the nodes of {type} are counted from the largest ID in an edge; set their num_nodes")
    return 1 + max(
        int(own.pairs[:, side].max(initial=-1))
        for name, own in edges.items()
        for side in (0, 1)
        if endpoints(name)[side] == type
    )


def _move_node_attributes(assembly: Assembly, edges: EdgeStore, nodes: dict[str, Any]) -> None:
    count = assembly.node_counts[DEFAULT_NODE_TYPE]
    for name, value in list(edges.attributes.items()):
        rows = -1 if (values := as_values(value)) is None else length(values)
        role = role_of(name, rows == count, rows == len(edges.pairs))
        lists_nodes = re.fullmatch(r"[a-z]+_(idx|index|y)", name) or name == "y"
        is_of_nodes = role == "node_data" or (lists_nodes and (role is None or name != "y"))
        if is_of_nodes and "edge" not in name:
            nodes[name] = edges.attributes.pop(name)


def _find_link_splits(type: str, store: EdgeStore, link_splits: Mapping[str, Any]) -> None:
    own = pyg_links.pop_labelled_links(store.attributes)
    for split, data in link_splits.items():
        if arrays := pyg_links.pop_labelled_links(_stores(data)[1].get(type, {})):
            store.splits[split] = arrays
    if own and not link_splits:
        is_train = bool(pyg_links.among(own["edge"], store.pairs).all())
        store.splits["train" if is_train else "test"] = own
        if not is_train:
            doubt(
                f"edge_label_index of {type} has links outside edge_index, so it is read as the "
                "test split; to say which it is, pass RandomLinkSplit's three graphs as a tuple, "
                "or name it train_edge_index, val_edge_index or test_edge_index"
            )
    for split, mask in _pop_masks(store.attributes, len(store.pairs)).items():
        if mask.ndim != 1:
            raise InputError(f"the {split} mask of {type} must have one dimension")
        store.splits[split] = {"edge": store.pairs[mask], "mask": mask}


def _pop_masks(attributes: dict[str, Any], rows: int) -> dict[str, Array]:
    masks = {}
    for name in list(attributes):
        match = re.fullmatch(r"(?:edge_)?([a-z]+)(?:_edge)?_mask", name)
        if match and (split := split_of(match[1])):
            mask = as_values(attributes[name])
            if isinstance(mask, np.ndarray) and len(mask) == rows and np.isin(mask, (0, 1)).all():
                masks[split] = mask.astype(bool, copy=False)
                del attributes[name]
    return masks


def _add_edges(assembly: Assembly, type: str, store: EdgeStore, leaks: Array) -> None:
    masks = {split: own.pop("mask") for split, own in store.splits.items() if "mask" in own}
    dropped = np.logical_or.reduce([leaks, *(m for split, m in masks.items() if split != "train")])
    kept = np.flatnonzero(~dropped) if dropped.any() else slice(None)
    assembly.add_edges(store.pairs[kept], type)
    if "train" in masks:
        masks["train"] = masks["train"] & ~dropped
        store.splits["train"]["edge"] = store.pairs[masks["train"]]
    if count := int(dropped.sum()):
        edges = f"{counted(count, 'edge')} of {type}"
        warn(f"{assembly.name}: the graph leaves out {edges}, which give held-out links away")
    for name, value in store.attributes.items():
        values = as_values(value)
        if values is None or lists_ids(name) or length(values) != len(store.pairs):
            assembly.leave_out(name, _NO_ROWS)
            continue
        values = np.array(values, object) if isinstance(values, list) else values
        values = values.tocsr() if hasattr(values, "tocsr") else values
        add_attribute(assembly, "edge_data", name, values[kept], type)
        if values.dtype.kind != "O":
            for split, mask in masks.items():
                key = column_name("edge_data", name)
                # The key `relation` is for the dataset's own edge types.
                store.splits[split]["relation_" if key == "relation" else key] = values[mask]
    for split, arrays in store.splits.items():
        for key, values in arrays.items():
            assembly.add_link_split(split, values, type, key=key)


def _add_node_attributes(assembly: Assembly, type: str, attributes: dict[str, Any]) -> None:
    count = assembly.node_counts[type]
    splits = _pop_masks(attributes, count)
    labelled = [("y_index", "y")]
    for name in list(attributes):
        match = re.fullmatch(r"([a-z]+)_(idx|index)", name)
        if match and (split := split_of(match[1])) and split not in splits:
            splits[split] = np.asarray(as_values(attributes[name]))
            labelled.append((name, f"{match[1]}_y"))
    given = [names for names in labelled if set(names) <= attributes.keys()]
    if given and ("y" not in attributes or "y_index" in attributes):
        parts = [[np.asarray(as_values(attributes.pop(name))) for name in names] for names in given]
        nodes, labels = map(np.concatenate, zip(*parts, strict=True))
        attributes["y"] = _scattered(nodes, labels, count)
    for name, _ in labelled[1:]:
        attributes.pop(name, None)
    for split, members in splits.items():
        assembly.add_split(split, members, type)
    for name, value in attributes.items():
        values = as_values(value)
        if values is None or lists_ids(name) or length(values) != count:
            assembly.leave_out(name if type == DEFAULT_NODE_TYPE else f"{name} of {type}", _NO_ROWS)
        else:
            add_attribute(assembly, "node_data", name, values, type)


def _scattered(nodes: Array, labels: Array, count: int) -> Array:
    """A label for every node, from those of some."""
    if len(nodes) != len(labels) or not ((nodes >= 0) & (nodes < count)).all():
        raise InputError("its lists of labelled nodes do not fit its labels or its nodes")
    full = np.full((count, *labels.shape[1:]), np.nan if labels.dtype.kind == "f" else -1)
    full[nodes] = labels
    return full
