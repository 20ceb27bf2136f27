"""All arrays of a dataset, built side by side, and the manifest that describes them."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from graphprep.build.columns import BuiltColumn, HoldsFloats, write_column, write_split, write_text
from graphprep.build.derived_features import add_derived, derivations, feature_key
from graphprep.build.graph import BuiltGraph, build_graph
from graphprep.build.plan import Plan
from graphprep.build.quantise import write_quantised
from graphprep.dtypes import DType, edge_type_dtype, index_dtype
from graphprep.errors import warn
from graphprep.recipe import Recipe
from graphprep.scanning import Scanner
from graphprep.sources.source import Column, Source
from graphprep.sources.table import Table
from graphprep.store.arrays import as_bytes, write_array
from graphprep.store.manifest import (
    ArrayInfo,
    ArrayKey,
    FeatureDType,
    FileInfo,
    Manifest,
    Task,
    endpoints,
)
from graphprep.store.splits import holds_node_types

_ROLE_ORDER = ("graph", "node_data", "edge_data", "graph_data", "split")


def build_dataset(
    source: Source, plan: Plan, recipe: Recipe, scanner: Scanner, root: Path
) -> Manifest:
    transforms, workers = plan.transforms, scanner.workers
    deriving = derivations(source, recipe) if transforms.derive_features else ()
    # Means are taken of exact values, so with both options every such column is quantised last.
    staging = scanner.scratch / "exact" if deriving and transforms.feature_dtype else root
    averaged = {feature_key(type) for step in deriving for type in endpoints(step.relation)}
    # How many rows to append for added loops is known only once the graph is sorted.
    waiting = {
        k for k in source.columns if k.role == "edge_data" and transforms.self_loops == "add"
    }

    def column_job(key: ArrayKey, added_rows: int = 0) -> Callable[[], BuiltColumn]:
        target, folder = (None, staging) if key in averaged else (transforms.feature_dtype, root)
        return partial(_write_any, key, source.columns[key], target, scanner, folder, added_rows)

    longest_first = sorted(source.columns, key=lambda key: -source.columns[key].table.size)
    jobs: list[Callable[[], Any]] = [partial(build_graph, source, plan, scanner, root)]
    jobs += [column_job(key) for key in longest_first if key not in waiting]
    jobs += [
        partial(write_split, key, split, _split_dtype(key, plan), scanner, root)
        for key, split in source.splits.items()
    ]
    graph: BuiltGraph
    columns: list[BuiltColumn]
    graph, *columns = workers.run(jobs)
    added = {edge_type.name: edge_type.added_loops for edge_type in graph.edge_types}
    columns += workers.run([column_job(key, added[key.type or ""]) for key in waiting])
    files = workers.run(
        [partial(_copy, *file, scanner, root) for file in sorted(source.files.items())]
    )

    for message in (message for column in columns for message in column.warnings):
        warn(message)
    arrays = [*graph.arrays, *_offsets(source, plan, root)]
    arrays += [info for column in columns for info in column.arrays]
    manifest = Manifest(
        name=recipe.name,
        synthetic=source.synthetic,
        node_types=plan.node_types,
        edge_types=graph.edge_types,
        num_graphs=None if source.graphs is None else len(source.graphs.nodes) - 1,
        task=_with_classes(source.task, max((column.top_class for column in columns), default=-1)),
        split_parents=source.split_parents,
        transforms=transforms,
        recipe=recipe.resolved(),
        source_hash=source.content_hash(),
        arrays=tuple(arrays),
        files=tuple(files),
    )
    if deriving:
        arrays = add_derived(manifest, deriving, scanner, root, staging)
    # A split's arrays keep the source's order.
    arrays.sort(key=lambda a: (_ROLE_ORDER.index(a.role), "" if a.role == "split" else a.path))
    return msgspec.structs.replace(manifest, arrays=tuple(arrays))


def _write_any(
    key: ArrayKey,
    column: Column,
    target: FeatureDType | None,
    scanner: Scanner,
    root: Path,
    added_rows: int,
) -> BuiltColumn:
    if column.table.dtype == np.dtype(object):
        return write_text(key, column.table, scanner, root)
    kept_as_stored = column.stored is not None and (column.stored.loss or column.stored.part)
    if target is None or column.is_label or kept_as_stored:
        return write_column(key, column, scanner, root, added_rows)
    try:
        return write_column(key, column, scanner, root, added_rows, floats=False)
    except HoldsFloats:
        return BuiltColumn(write_quantised(key, column, target, scanner, root, added_rows))


def _split_dtype(key: ArrayKey, plan: Plan) -> DType:
    return edge_type_dtype(len(plan.node_types)) if holds_node_types(key) else plan.indices_dtype


def _copy(path: str, table: Table, scanner: Scanner, root: Path) -> FileInfo:
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    with (root / path).open("wb") as file:
        size = sum(
            file.write(as_bytes(data)) for data in scanner.scan(table, path, lambda data, _: data)
        )
    return FileInfo(path=path, size=size, hash=table.digest or "")


def least_output_bytes(source: Source, plan: Plan) -> int:
    """A size that the output cannot fall below, for refusing a run that cannot fit."""
    dropping = plan.transforms.dedup or plan.transforms.self_loops != "keep"
    per_edge = (plan.indices_dtype, plan.type_dtype, plan.edge_id_dtype)
    edge_bytes = 0 if dropping else sum(dtype.itemsize for dtype in per_edge if dtype is not None)
    size = 4 * plan.num_nodes + edge_bytes * plan.max_edges
    for column in source.columns.values():
        table = column.table
        narrowest = plan.transforms.feature_dtype and np.int8
        item_size = min(
            np.dtype(narrowest or column.store_as or table.dtype or np.int32).itemsize, 4
        )
        size += (table.rows or 0) * math.prod(table.row_shape) * item_size
    return size


def _offsets(source: Source, plan: Plan, root: Path) -> list[ArrayInfo]:
    if source.graphs is None:
        return []
    nodes, edges = source.graphs.nodes, source.graphs.edges
    offsets = {
        "node_offset": nodes.astype(plan.indices_dtype),
        "edge_offset": edges.astype(index_dtype(int(edges[-1]))),
    }
    return [write_array(root, ArrayKey(role="graph_data", name=n), v) for n, v in offsets.items()]


def _with_classes(task: Task | None, top_class: int) -> Task | None:
    if task is None or top_class < (task.num_classes or 0):
        return task
    if task.num_classes is not None:
        warn(f"the labels go up to {top_class}, but the recipe has {task.num_classes} classes")
    return msgspec.structs.replace(task, num_classes=top_class + 1)
