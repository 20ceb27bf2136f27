"""Step 1: stream the edges, apply the transforms, and append records to buckets."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from graphprep.build import kernels
from graphprep.build.buckets import Buckets
from graphprep.build.plan import Plan
from graphprep.dtypes import Array
from graphprep.scanning import Scanner
from graphprep.sources.source import Source


def scatter(source: Source, plan: Plan, scanner: Scanner) -> Buckets:
    room = scanner.budget.resident_bytes // (8 * plan.record_width)
    capacity = min(room, 2 * plan.max_edges)
    buckets = Buckets(plan.num_buckets, plan.record_width, capacity, scanner.scratch / "edges")
    for edges in source.edge_lists:
        routes = np.array([plan.routes[name] for name in edges.relations])
        for packed in scanner.scan(edges.table, edges.step, partial(_pack, plan, routes)):
            buckets.add(*packed)
    for route in plan.routes.values():
        # A loop for every node; the sort drops those that repeat a stored one.
        routes = np.array([route._replace(reverse_id=-1)])
        for loops in _loops(plan.edge_types[route.type_id].added_loops, scanner.budget.chunk_bytes):
            scanner.workers.stop_if_asked()
            buckets.add(*_pack(plan, routes, loops, kernels.ADDED))
    buckets.seal()
    return buckets


def _pack(plan: Plan, routes: Array, edges: Array, first_row: int) -> tuple[Array, Array]:
    most = len(edges) * (2 if (routes[:, 1] >= 0).any() else 1)
    buckets, records = np.empty(most, np.uint16), np.empty((most, plan.record_width), np.int64)
    drop_loops = plan.transforms.self_loops == "remove"
    count = kernels.pack(edges, first_row, routes, plan.key, drop_loops, buckets, records)
    return buckets[:count], records[:count]


def _loops(nodes: int, chunk_bytes: int) -> Iterator[Array]:
    step = max(chunk_bytes // 16, 1)
    for first in range(0, nodes, step):
        yield np.arange(first, min(first + step, nodes)).repeat(2).reshape(-1, 2)
