"""Sorted slices in a file, on their way from one worker of a cluster to another."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from graphprep.build.journal import Span
from graphprep.build.plan import Plan
from graphprep.build.sort import Slice
from graphprep.store.arrays import hash_span


def part_bytes(plan: Plan) -> int:
    """About how large all parts are together."""
    dtypes = (plan.indices_dtype, plan.type_dtype)
    per_edge = sum(dtype.itemsize for dtype in dtypes if dtype is not None)
    ranks = 8 * (plan.record_width - 1)
    return plan.max_edges * (per_edge + ranks) + 16 * min(plan.num_nodes, plan.max_edges)


def write_part(path: Path, slices: Iterable[Slice]) -> Span:
    with path.open("wb") as file:
        for piece in slices:
            ranks = np.empty(0) if piece.ranks is None else piece.ranks.copy()
            for array in (piece.records, piece.indices, piece.types, ranks, piece.columns):
                np.save(file, array)
        size = file.tell()
    return Span(path=str(path), size=size, hash=hash_span(path, 0, size))


def read_part(path: Path) -> Iterator[Slice]:
    with path.open("rb") as file:
        while file.peek(1):
            records, indices, types, ranks, columns = (np.load(file) for _ in range(5))
            yield Slice(int(records), indices, types, ranks if len(ranks) else None, columns)
