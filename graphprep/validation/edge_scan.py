"""The stored graph as batches of explicit edges. `indptr` must have been checked."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from graphprep.dtypes import Array
from graphprep.progress import Progress
from graphprep.validation.report import Fault
from graphprep.validation.subject import Subject

R = TypeVar("R")

# Few enough for a batch's arrays to stay in cache from one check to the next.
_MAX_BATCH_EDGES = 2**17


@dataclass(frozen=True, eq=False)
class Edges:
    """Consecutive edges in stored order. Arrays are (n,) int64, IDs global."""

    first_position: int
    sources: Array
    destinations: Array
    types: Array
    rows: Array | None

    def after(self, count: int) -> "Edges":
        rows = None if self.rows is None else self.rows[count:]
        arrays = (self.sources[count:], self.destinations[count:], self.types[count:])
        return Edges(self.first_position + count, *arrays, rows)

    def refuse(self, bad: Array, fault: str) -> None:
        if bad.any():
            at = int(np.argmax(bad))
            edge = f"{self.sources[at]} -> {self.destinations[at]}"
            raise Fault(f"the edge at position {self.first_position + at:,} ({edge}) {fault}")


def scan_edges(subject: Subject, step: str, work: Callable[[Edges, Edges], R]) -> Iterator[R]:
    """`work(batch, the batch with the edge before it)`, in parallel and in order."""
    manifest, scanner = subject.manifest, subject.scanner
    indices = subject.required("graph", "indices")
    types, rows = manifest.find("graph", "type_per_edge"), manifest.find("graph", "edge_ids")

    def load(span: tuple[int, int, Array, Array]) -> tuple[int, R]:
        start, stop, columns, counts = span
        first = stop - int(counts.sum())
        edges = Edges(
            first,
            subject.read(indices, first, stop).astype(np.int64),
            columns.repeat(counts),
            subject.read(types, first, stop).astype(np.int64)
            if types
            else np.zeros(stop - first, np.int64),
            subject.read(rows, first, stop).astype(np.int64) if rows else None,
        )
        return stop, work(edges.after(start - first), edges)

    for done, result in scanner.workers.map(load, _spans(subject)):
        yield result
        scanner.progress(Progress(step, done, manifest.num_edges, "edges"))


def _spans(subject: Subject) -> Iterator[tuple[int, int, Array, Array]]:
    """(start, stop, columns, edges in each), the last two including the edge before `start`."""
    indptr = subject.required("graph", "indptr")
    size = min(max(subject.scanner.budget.chunk_bytes // 16, 1), _MAX_BATCH_EDGES)
    previous = (0, 0)
    for first in range(0, subject.manifest.num_nodes, size):
        offsets = subject.read(indptr, first, first + size + 1).astype(np.int64)
        for start in range(int(offsets[0]), int(offsets[-1]), size):
            stop = min(start + size, int(offsets[-1]))
            low, high = np.searchsorted(offsets, [start, stop - 1], "right") - 1
            columns = np.concatenate([previous[:1], first + np.arange(low, high + 1)])
            counts = np.concatenate(
                [previous[1:], np.diff(offsets[low : high + 2].clip(start, stop))]
            )
            yield start, stop, columns, counts
            previous = (first + high, 1)
