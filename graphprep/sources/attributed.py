"""Nodes and edges with a dict of attributes each, as networkx and its file formats have them."""

import datetime
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import InputError, warn
from graphprep.runtime.wording import counted, some_of
from graphprep.sources.assembly import Assembly, ColumnValues, split_of
from graphprep.sources.protocol import Request
from graphprep.sources.source import Source

Attributes = Mapping[Any, Any]
# None stands for a missing value.
_Columns = dict[str, list[Any]]

_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class AttributedEdge(NamedTuple):
    source: Hashable
    destination: Hashable
    attributes: Attributes
    is_directed: bool


@dataclass(frozen=True)
class AttributedGraph:
    nodes: Mapping[Hashable, Attributes]
    edges: Sequence[AttributedEdge]
    # The graph's own attributes. `node_default` and `edge_default` stand in for missing values.
    attributes: Attributes

    @classmethod
    def of(cls, graph: Any) -> "AttributedGraph":
        """From any of networkx's four classes of graph."""
        is_directed = graph.is_directed()
        edges = [AttributedEdge(u, v, data, is_directed) for u, v, data in graph.edges(data=True)]
        return cls(dict(graph.nodes(data=True)), edges, graph.graph)


def attributed_source(
    request: Request, assembly: Assembly, graph: AttributedGraph, *, label_is_name: bool = False
) -> Source:
    """With `label_is_name`, the format says that a node's `label` is no class."""
    if not graph.nodes:
        raise InputError("it has no nodes", file=assembly.name)
    nodes, originals = _numbered(list(graph.nodes), assembly.name)
    assembly.add_nodes(len(nodes))
    assembly.add_original_ids(originals)
    columns = _columns([graph.nodes[node] for node in nodes], graph.attributes.get("node_default"))
    _add_node_columns(request, assembly, columns, label_is_name)
    _add_edges(request, assembly, graph, {node: number for number, node in enumerate(nodes)})
    if own := sorted(map(str, graph.attributes.keys() - {"node_default", "edge_default"})):
        request.note(f"  left out: the graph's own attributes {some_of(own)}")
    return assembly.source()


def _numbered(nodes: list[Any], name: str) -> tuple[list[Any], Array | list[str]]:
    """The nodes in their order, and their IDs. Those that are exactly 0..N-1 keep their numbers."""
    texts = list(map(str, nodes))
    if len(set(texts)) < len(nodes):
        texts = list(map(repr, nodes))  # Such as 1 and "1".
    if len(set(texts)) < len(nodes):
        remedy = "Number them with networkx.convert_node_labels_to_integers."
        raise InputError("two of its nodes have IDs that print alike", file=name, remedy=remedy)
    if not all(map(_PLAIN_INTEGER.fullmatch, texts)):
        return nodes, texts
    ids = np.array(list(map(int, texts)), np.int64)
    if (ids.min(), ids.max()) == (0, len(ids) - 1):
        return [nodes[at] for at in np.argsort(ids)], np.arange(len(ids))
    return nodes, ids


def _columns(rows: Sequence[Attributes], defaults: Attributes | None) -> _Columns:
    defaults = defaults or {}
    names = sorted({name for row in rows for name in row}.union(defaults), key=str)
    columns = {str(name): [row.get(name, defaults.get(name)) for row in rows] for name in names}
    return {name: own for name, own in columns.items() if any(v is not None for v in own)}


def _add_node_columns(
    request: Request, assembly: Assembly, columns: _Columns, label_is_name: bool
) -> None:
    masks = _pop_splits(columns)
    for split, mask in masks.items():
        assembly.add_split(split, mask)
    renamed = {}
    # PyG's `to_networkx` writes vectors as `x` and classes as `y`. Plain numbers are a position.
    if "feat" not in columns and any(np.ndim(value) for value in columns.get("x", ())[:1]):
        renamed["x"] = "feat"
        if "label" not in columns:
            renamed["y"] = "label"
    if "label" in columns and (label_is_name or _are_names(columns["label"])):
        renamed["label"] = next(n for n in ("name", "label_text", "label_") if n not in columns)
    stored = []
    for attribute, values in columns.items():
        name = renamed.get(attribute, attribute)
        column = _typed(assembly, f"the nodes' {attribute}", values, is_label=name == "label")
        if column is None:
            continue
        stored.append(name if name == attribute else f"{attribute} as {name}")
        if name == "label":
            assembly.add_labels("node_data", column)
        else:
            assembly.add_column("node_data", name, column)
    stored += [f"the split {split}" for split in masks]
    (count,) = assembly.node_counts.values()
    request.note(f"  {counted(count, 'node')}, with {some_of(stored) or 'no attributes'}")


def _are_names(labels: list[Any]) -> bool:
    """Classes repeat, and the targets of a regression are floats."""
    present = [label for label in labels if label is not None]
    return all(isinstance(v, str | Integral) for v in present) and len(set(present)) == len(present)


def _pop_splits(columns: _Columns) -> dict[str, Array]:
    """Take out `train_mask` and the like, or a column `split` of such names, as masks."""
    masks = {}
    for name in list(columns):
        split = split_of(name.removesuffix("_mask")) if name.endswith("_mask") else None
        if split and all(v is None or (np.isscalar(v) and v in (0, 1)) for v in columns[name]):
            masks[split] = np.array(list(map(bool, columns.pop(name))))
    words = [split_of(str(word)) if word else "" for word in columns.get("split", ())]
    if not masks and any(words) and None not in words:
        del columns["split"]
        masks = {word: np.array(words) == word for word in sorted(set(filter(None, words)))}
    return masks


def _add_edges(
    request: Request, assembly: Assembly, graph: AttributedGraph, numbers: Mapping[Hashable, int]
) -> None:
    edges = graph.edges
    ends = (numbers[end] for edge in edges for end in edge[:2])
    pairs = np.fromiter(ends, np.int64, 2 * len(edges)).reshape(-1, 2)
    # An edge without a weight weighs 1, in networkx and in each of its formats.
    columns = _columns([edge.attributes for edge in edges], graph.attributes.get("edge_default"))
    if "weight" in columns:
        columns["weight"] = [1 if weight is None else weight for weight in columns["weight"]]
    masks, in_graph = _pop_splits(columns), np.ones(len(edges), bool)
    for split in masks.keys() - {"train"}:
        in_graph &= ~masks[split]
    is_undirected = np.array([not edge.is_directed for edge in edges], bool)
    mirrored = np.flatnonzero(in_graph & is_undirected & (pairs[:, 0] != pairs[:, 1]))
    assembly.add_edges(
        np.concatenate([pairs[in_graph], pairs[mirrored, ::-1]]), is_mirrored=len(mirrored) > 0
    )
    rows, stored = np.concatenate([np.flatnonzero(in_graph), mirrored]), []
    for split, mask in masks.items():
        assembly.add_link_split(split, pairs[mask & in_graph if split == "train" else mask])
    for name, values in columns.items():
        column = _typed(assembly, f"the edges' {name}", values)
        if column is not None:
            stored.append(name)
            taken = [column[row] for row in rows] if isinstance(column, list) else column[rows]
            assembly.add_column("edge_data", name, taken)
    request.note(f"  {counted(len(edges), 'edge')}, with {some_of(stored) or 'no attributes'}")
    if len(mirrored):
        request.note(f"  {counted(len(mirrored), 'undirected edge')} stored in both directions")
    if masks:
        request.note(f"  {counted(int((~in_graph).sum()), 'edge')} held out, in the splits only")
    unordered = np.where(is_undirected[:, None], np.sort(pairs, axis=1), pairs)
    if repeats := len(pairs) - len(np.unique(unordered[:, 0] * len(numbers) + unordered[:, 1])):
        request.note(f"  {counted(repeats, 'repeated edge')}, which only --dedup merges")


def _typed(
    assembly: Assembly, what: str, values: list[Any], *, is_label: bool = False
) -> ColumnValues | None:
    """An array of numbers or a list of strings. None if the values are neither."""
    present = [value for value in values if value is not None]
    if all(isinstance(value, str | Real | np.bool_ | datetime.date) for value in present):
        is_text = any(isinstance(value, str | datetime.date) for value in present)
        # A float would round these, and an integer cannot be missing.
        is_huge = any(isinstance(value, Integral) and abs(int(value)) > 2**53 for value in present)
        is_whole = all(isinstance(v, Integral) and abs(int(v)) < 2**63 for v in values)
        if is_text or (is_huge and not is_whole):
            if any(isinstance(value, Real) for value in present):
                warn(f"{assembly.name}: {what} is kept as text, as no type of number holds it all")
            return ["" if value is None else str(value) for value in values]
    try:
        numbers = np.array(present)
    except (ValueError, TypeError, RuntimeError):
        numbers = np.empty(0, object)
    if numbers.dtype.kind not in "biuf":
        assembly.leave_out(what, "it is not text, numbers, or arrays of numbers of one shape")
        return None
    if missing := len(values) - len(present):
        filled = np.full((len(values), *numbers.shape[1:]), np.nan)
        filled[[value is not None for value in values]] = numbers
        numbers = filled
        if not is_label:
            warn(f"{assembly.name}: {what} has {counted(missing, 'missing value')}, stored as NaN")
    if numbers.dtype == np.float64:
        with np.errstate(over="ignore"):
            narrow = numbers.astype(np.float32)
        if np.array_equal(narrow, numbers, equal_nan=True):
            return narrow
    return numbers
