"""Step 1: stream the edges, apply the transforms, and append records to buckets."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from graphprep.build import kernels
from graphprep.build.buckets import Buckets
from graphprep.build.plan import Plan, Route
from graphprep.dtypes import Array
from graphprep.scanning import Scanner
from graphprep.sources.source import Source


def scatter(source: Source, plan: Plan, scanner: Scanner) -> Buckets:
    room = scanner.budget.resident_bytes // (8 * plan.record_width)
    capacity = min(room, 2 * plan.max_edges)
    buckets = Buckets(plan.num_buckets, plan.record_width, capacity, scanner.scratch / "edges")
    for route in plan.routes:
        pairs, step = source.relations[route.relation].pairs, f"read {route.relation}"
        for packed in scanner.scan(pairs, step, partial(_pack, plan, route)):
            buckets.add(*packed)
        # A loop for every node; the sort drops those that repeat a stored one.
        for loops in _loops(plan.edge_types[route.type_id].added_loops, scanner.budget.chunk_bytes):
            scanner.workers.stop_if_asked()
            buckets.add(*_pack(plan, replace(route, reverse_id=-1), loops, kernels.ADDED))
    buckets.seal()
    return buckets


def _pack(plan: Plan, route: Route, pairs: Array, first_rank: int) -> tuple[Array, Array]:
    most = len(pairs) * (1 if route.reverse_id < 0 else 2)
    buckets, records = np.empty(most, np.uint16), np.empty((most, plan.record_width), np.int64)
    targets = (route.type_id, route.reverse_id, route.source_offset, route.destination_offset)
    drop_loops = plan.transforms.self_loops == "remove"
    count = kernels.pack(pairs, first_rank, targets, plan.key, drop_loops, buckets, records)
    return buckets[:count], records[:count]


def _loops(nodes: int, chunk_bytes: int) -> Iterator[Array]:
    step = max(chunk_bytes // 16, 1)
    for first in range(0, nodes, step):
        yield np.arange(first, min(first + step, nodes)).repeat(2).reshape(-1, 2)
