"""The ways in which PyG states links to predict. Those held out must not stay in the graph."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import InputError
from graphprep.sources.assembly import split_of
from graphprep.sources.objects.pyg_values import as_values

LABEL_INDEXES = ("edge_label_index", "pos_edge_label_index")

# The arrays of a split by key: `edge`, and perhaps `edge_neg` or values for each link.
LinkArrays = dict[str, Array]


@dataclass
class EdgeStore:
    """One type of edge. `attributes` are those that nothing has claimed yet."""

    pairs: Array
    attributes: dict[str, Any]
    splits: dict[str, LinkArrays] = field(default_factory=dict)

    def held_out(self) -> Array:
        links = [own["edge"] for s, own in self.splits.items() if s != "train" and "edge" in own]
        return np.concatenate([np.empty((0, 2), np.int64), *links])


def pairs_of(index: Any, name: str) -> Array:
    values = as_values(index)
    if not isinstance(values, np.ndarray) or values.ndim != 2 or len(values) != 2:
        raise InputError(f"{name} must be a tensor of shape (2, E)")
    return values.T


def pop_labelled_links(attributes: dict[str, Any]) -> LinkArrays:
    """What `RandomLinkSplit` adds to each of its graphs."""
    if "pos_edge_label_index" in attributes:
        arrays = {}
        for sign, key in (("pos", "edge"), ("neg", "edge_neg")):
            if (name := f"{sign}_edge_label_index") in attributes:
                arrays[key] = pairs_of(attributes.pop(name), name)
                labels = as_values(attributes.pop(f"{sign}_edge_label", None))
                if sign == "pos" and labels is not None and not np.all(labels == 1):
                    arrays["label"] = labels
        return arrays
    if "edge_label_index" not in attributes:
        return {}
    pairs = pairs_of(attributes.pop("edge_label_index"), "edge_label_index")
    labels = as_values(attributes.pop("edge_label", None))
    if labels is None or np.all(labels == 1):
        return {"edge": pairs}
    if len(labels) != len(pairs):
        raise InputError(f"edge_label has {len(labels):,} rows, for {len(pairs):,} links")
    # Sampled negatives follow the positives. In another order, 0 and 1 are classes of real links.
    if np.ndim(labels) == 1 and np.array_equal(labels, np.arange(len(pairs)) < np.sum(labels)):
        return {"edge": pairs[labels == 1], "edge_neg": pairs[labels == 0]}
    return {"edge": pairs, "label": labels}


def pop_named_links(attributes: dict[str, Any]) -> dict[str, LinkArrays]:
    """`val_pos_edge_index`, `test_edge_index` with its `test_edge_type`, and the like."""
    splits: dict[str, LinkArrays] = {}
    for name in list(attributes):
        match = re.fullmatch(r"([a-z]+)_(pos_|neg_)?edge_index", name)
        if match and (split := split_of(match[1])):
            arrays = splits.setdefault(split, {})
            key = "edge_neg" if match[2] == "neg_" else "edge"
            arrays[key] = pairs_of(attributes.pop(name), name)
            if isinstance(types := as_values(attributes.get(f"{match[1]}_edge_type")), np.ndarray):
                arrays["type"] = types
                del attributes[f"{match[1]}_edge_type"]
    return splits


def among(pairs: Array, links: Array) -> Array:
    """Which of `pairs` are also in `links`."""
    if not len(links):
        return np.zeros(len(pairs), bool)
    width = int(max(pairs.max(initial=0), links.max())) + 1
    ours, theirs = (p[:, 0].astype(np.int64) * width + p[:, 1] for p in (pairs, links))
    return np.isin(ours, theirs)


def _same_facts(store: EdgeStore) -> Array:
    """Which edges repeat a held-out link in its own relation, or mirror it in a symmetric one."""
    relations = np.asarray(as_values(store.attributes["edge_type"]))
    found = np.zeros(len(store.pairs), bool)
    if relations.shape != found.shape:
        return found
    for split, own in store.splits.items():
        types = relations[own["mask"]] if "mask" in own else own.get("type")
        if split == "train" or types is None or types.shape != (len(own.get("edge", ())),):
            continue
        for relation in np.unique(types):
            rows, links = relations == relation, own["edge"][types == relation]
            pairs, both_ways = store.pairs[rows], np.concatenate([links, links[:, ::-1]])
            is_symmetric = among(pairs[:, ::-1], np.concatenate([pairs, both_ways])).all()
            found[rows] |= among(pairs, both_ways if is_symmetric else links)
    return found


def leaks(type: str, stores: dict[str, EdgeStore]) -> Array:
    """Which edges of the type are held-out links, or their reverses."""
    (start, _, end), store = type.split(":"), stores[type]
    found = np.zeros(len(store.pairs), bool)
    # With a time or a relation, the same two nodes may be joined by another fact. The assembly
    # doubts whatever stays.
    if store.attributes.keys() & {"time", "edge_time"}:
        return found
    if "edge_type" in store.attributes:
        return _same_facts(store) if start == end else found
    found |= among(store.pairs, store.held_out())
    for name, other in stores.items():
        links = other.held_out()
        if len(links) and name.split(":")[::2] == [end, start]:
            # A type mirrors another, or itself, if each of its edges is the reverse of one there.
            known = np.concatenate(
                [other.pairs, links, links[:, ::-1]] if start == end else [other.pairs, links]
            )
            if among(store.pairs[:, ::-1], known).all():
                found |= among(store.pairs[:, ::-1], links)
    return found
