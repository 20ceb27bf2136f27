"""An OGB dataset as a `Source`: its files checked against each other, and against the recipe."""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import msgspec
import numpy as np

from graphprep.errors import InputError, warn
from graphprep.recipe import Layout
from graphprep.sources import lsc_npy, ogb_csv, ogb_npz
from graphprep.sources.contents import Contents, Request
from graphprep.sources.ids import GraphOffsets, IdRange, Ids
from graphprep.sources.source import ClassLabels, Column, Relation, Source
from graphprep.sources.splits import SPLIT_PARENTS
from graphprep.sources.table import Table
from graphprep.store.manifest import DEFAULT_NODE_TYPE, GRAPHS, ArrayKey, Task, endpoints

T = TypeVar("T")

_LAYOUTS: dict[Layout, Callable[[Request], Contents]] = {
    "ogb-csv": ogb_csv.describe,
    "ogb-npz": ogb_npz.describe,
    "lsc-npy": lsc_npy.describe,
}


def open_source(request: Request) -> Source:
    """Reads counts and headers. The bulk of the data is read later, in chunks."""
    contents = _LAYOUTS[request.recipe.layout](request)
    _require_declared_columns(request, contents)
    _warn_of_other_release(request)
    graphs = _graph_offsets(request, contents)
    ranges = {
        name: IdRange("nodes" if name == DEFAULT_NODE_TYPE else f"{name} nodes", counts.total)
        for name, counts in contents.node_counts.items()
    }
    relations = {}
    for name, table in contents.edges.items():
        counts = contents.edge_counts[name]
        table.expect_rows(counts.total, counts.file)
        ends = [_of_type(ranges, type, table) for type in endpoints(name)]
        relations[name] = Relation(counts.total, Ids(table, ends, graphs))
    if graphs is not None:
        ranges[GRAPHS] = IdRange("graphs", len(graphs.nodes) - 1)
    splits = {
        ArrayKey(role="split", split=split, type=type, name="seeds"): Ids(
            table, [_of_type(ranges, type, table)]
        )
        for (split, type), table in contents.splits.items()
    }
    names = {key.split for key in splits}
    return Source(
        node_counts={name: counts.total for name, counts in contents.node_counts.items()},
        relations=relations,
        columns={key: _column(request, contents, key) for key in contents.columns},
        splits=splits,
        split_parents={part: whole for part, whole in SPLIT_PARENTS.items() if part in names},
        graphs=graphs,
        task=_task(request, contents),
        synthetic="SYNTHETIC.txt" in request.tree,
    )


def _of_type(known: Mapping[str, T], type: str, table: Table) -> T:
    if type not in known:
        cause = f"it refers to the type {type!r}, but the dataset has {', '.join(sorted(known))}"
        raise InputError(cause, file=table.name)
    return known[type]


def _require_declared_columns(request: Request, contents: Contents) -> None:
    for role in ("node_data", "edge_data"):
        for type in contents.counts(role):
            for name in request.declared(role, type):
                if ArrayKey(role=role, type=type, name=name) not in contents.columns:
                    cause = f"the array {role.removesuffix('data')}{name} of {type} is missing"
                    raise InputError(cause, file=request.tree.root)


def _warn_of_other_release(request: Request) -> None:
    tree, expected = request.tree, request.recipe.release
    releases = [int(match[1]) for match in tree.matching(r"RELEASE_v(\d+)\.txt")]
    if releases and expected not in releases:
        warn(f"{tree.root} is release {max(releases)} of the dataset; the recipe is for {expected}")


def _graph_offsets(request: Request, contents: Contents) -> GraphOffsets | None:
    all_counts = [*contents.node_counts.values(), *contents.edge_counts.values()]
    if not contents.node_counts or not contents.edge_counts:
        raise InputError("it lists no node types or no relations", file=request.tree.root)
    many = request.recipe.task.level == "graph"
    if many and len(all_counts) > 2:
        raise InputError("a many-graph set cannot have types", file=request.tree.root)
    first = all_counts[0]
    for counts in all_counts:
        graphs = len(counts.per_graph)
        if not many and graphs != 1:
            raise InputError(f"it lists {graphs:,} graphs; a node task has one", file=counts.file)
        if graphs != len(first.per_graph):
            cause = f"it has {graphs:,} rows, but {first.file} has {len(first.per_graph):,}"
            raise InputError(cause, file=counts.file)
    if not many:
        return None
    return GraphOffsets(*(np.concatenate([[0], np.cumsum(c.per_graph)]) for c in all_counts))


def _column(request: Request, contents: Contents, key: ArrayKey) -> Column:
    table = contents.columns[key]
    if key.type is None:
        (sizes,) = contents.node_counts.values()
        table.expect_rows(len(sizes.per_graph), sizes.file)
    else:
        counts = _of_type(contents.counts(key.role), key.type, table)
        table.expect_rows(counts.total, counts.file)
    declared = request.declared(key.role, key.type or GRAPHS).get(key.name)
    store_as = declared.store_as if declared else None
    if key.name != "label" or key.role == "edge_data":
        return Column(table, store_as=store_as)
    regression = request.recipe.task.kind == "regression"
    classes = None if regression else ClassLabels(contents.num_classes)
    return Column(table, text_float="float64", store_as=store_as, classes=classes)


def _task(request: Request, contents: Contents) -> Task:
    recipe = request.recipe
    if recipe.task.level == "graph":
        key = ArrayKey(role="graph_data", name="label")
    else:
        key = ArrayKey(role="node_data", type=recipe.labelled_type, name="label")
    if key not in contents.columns:
        raise InputError(f"the {key.type} nodes have no labels", file=request.tree.root)
    found: dict[str, Any] = {
        "node_type": key.type,
        "num_tasks": max(math.prod(contents.columns[key].row_shape), 1),
        "num_classes": contents.num_classes or recipe.task.num_classes,
    }
    return Task(**msgspec.structs.asdict(recipe.task) | found)
