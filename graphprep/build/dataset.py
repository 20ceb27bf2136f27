"""All arrays of a dataset, built side by side, and the manifest that describes them."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from graphprep.build.columns import BuiltColumn, write_column, write_split
from graphprep.build.graph import BuiltGraph, build_graph
from graphprep.build.plan import Plan
from graphprep.dtypes import index_dtype
from graphprep.errors import warn
from graphprep.scanning import Scanner
from graphprep.sources.source import Source
from graphprep.store.arrays import write_array
from graphprep.store.manifest import ArrayInfo, ArrayKey, Manifest, Task

_ROLE_ORDER = ("graph", "node_data", "edge_data", "graph_data", "split")


def build_dataset(
    source: Source, plan: Plan, scanner: Scanner, root: Path, name: str, recipe: dict[str, Any]
) -> Manifest:
    # How many rows to append for added loops is known only once the graph is sorted.
    waiting = [
        key
        for key in source.columns
        if key.role == "edge_data" and plan.transforms.self_loops == "add"
    ]
    longest_first = sorted(source.columns.items(), key=lambda item: -item[1].table.size)
    jobs: list[Callable[[], Any]] = [partial(build_graph, source, plan, scanner, root)]
    jobs += [
        partial(write_column, k, c, scanner, root) for k, c in longest_first if k not in waiting
    ]
    jobs += [
        partial(write_split, key, ids, plan.indices_dtype, scanner, root)
        for key, ids in source.splits.items()
    ]
    graph: BuiltGraph
    columns: list[BuiltColumn]
    graph, *columns = scanner.workers.run(jobs)
    added = {edge_type.name: edge_type.added_loops for edge_type in graph.edge_types}
    columns += scanner.workers.run(
        [
            partial(write_column, k, source.columns[k], scanner, root, added[k.type or ""])
            for k in waiting
        ]
    )

    arrays = [*graph.arrays, *(column.info for column in columns), *_offsets(source, plan, root)]
    return Manifest(
        name=name,
        synthetic=source.synthetic,
        node_types=plan.node_types,
        edge_types=graph.edge_types,
        num_graphs=None if source.graphs is None else len(source.graphs.nodes) - 1,
        task=_with_classes(source.task, max((column.top_class for column in columns), default=-1)),
        split_parents=source.split_parents,
        transforms=plan.transforms,
        recipe=recipe,
        source_hash=source.content_hash(),
        arrays=tuple(sorted(arrays, key=lambda info: (_ROLE_ORDER.index(info.role), info.path))),
    )


def least_output_bytes(source: Source, plan: Plan) -> int:
    """A size that the output cannot fall below, for refusing a run that cannot fit."""
    dropping = plan.transforms.dedup or plan.transforms.self_loops != "keep"
    per_edge = (plan.indices_dtype, plan.type_dtype, plan.edge_id_dtype)
    edge_bytes = 0 if dropping else sum(dtype.itemsize for dtype in per_edge if dtype is not None)
    size = 4 * plan.num_nodes + edge_bytes * plan.max_edges
    for column in source.columns.values():
        table = column.table
        item_size = min(np.dtype(column.store_as or table.dtype or np.int32).itemsize, 4)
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
