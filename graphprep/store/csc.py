"""The walk over a CSC: bounded runs of edges in stored order, with hubs split among runs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphprep.runtime.chunks import spans
from graphprep.runtime.dtypes import Array
from graphprep.store.array_reader import ArrayReader
from graphprep.store.manifest import ArrayInfo
from graphprep.store.type_index import TypeIndex

# Whether anything in [start, stop) is needed.
Wanted = Callable[[int, int], bool]


def everything(start: int, stop: int) -> bool:
    return True


@dataclass(frozen=True, eq=False)
class ColumnRun:
    """Consecutive positions of a CSC, and the columns that they lie in."""

    first_column: int
    # Where each column starts within the run, and where the last ends, as positions in the CSC.
    offsets: Array
    # The first column began in an earlier run.
    continues: bool = False

    @property
    def start(self) -> int:
        return int(self.offsets[0])

    @property
    def stop(self) -> int:
        return int(self.offsets[-1])

    @property
    def columns(self) -> tuple[int, int]:
        return self.first_column, self.first_column + len(self.offsets) - 1

    def destinations(self) -> Array:
        return np.arange(*self.columns).repeat(np.diff(self.offsets))


def column_runs(first_column: int, offsets: Array, step: int) -> Iterator[ColumnRun]:
    """Runs of at most `step` edges over `offsets`, an ascending int64 piece of `indptr`."""
    for start, stop in spans(int(offsets[0]), int(offsets[-1]), step):
        low, high = (offsets.searchsorted([start, stop - 1], "right") - 1).tolist()
        inside = offsets[low : high + 2].clip(start, stop)
        yield ColumnRun(first_column + low, inside, bool(offsets[low] < start))


@dataclass(frozen=True, eq=False)
class EdgeChunk:
    """The edges of a run. Arrays are (n,) int64, and node IDs are global."""

    run: ColumnRun
    sources: Array
    types: Array
    # Each edge's row in its type's data, where the graph has `edge_ids`.
    rows: Array | None

    @cached_property
    def destinations(self) -> Array:
        return self.run.destinations()


class Csc:
    """The arrays under `graph/`. If the reader verifies, all that comes from here is in range."""

    def __init__(
        self, reader: ArrayReader, arrays: Iterable[ArrayInfo], types: TypeIndex | None = None
    ):
        """A reader that verifies needs `types`. A graph in scratch space has none."""
        self.reader, self.arrays = reader, {a.name: a for a in arrays if a.role == "graph"}
        self.num_nodes = types.manifest.num_nodes if types else self.arrays["indptr"].shape[0] - 1
        self.num_edges = self.arrays["indices"].shape[0]
        self._data_rows = types.data_rows if types else np.zeros(1, np.int64)

    @classmethod
    def of(cls, reader: ArrayReader, types: TypeIndex) -> "Csc":
        return cls(reader, types.manifest.arrays, types)

    def offsets(self, start: int, stop: int) -> Array:
        """`indptr` for the columns from `start` to `stop`."""
        return self.reader.offsets(self.arrays["indptr"], start, stop, self.num_edges)

    def runs(self, step: int, wanted: Wanted = everything) -> Iterator[ColumnRun]:
        """Those that hold `wanted` columns. Each spans at most `step` columns and edges."""
        for start, stop in spans(0, self.num_nodes, step):
            if wanted(start, stop):
                runs = column_runs(start, self.offsets(start, stop), step)
                yield from (run for run in runs if wanted(*run.columns))

    def sources(self, start: int, stop: int) -> Array:
        """`indices` between two positions, in its stored dtype."""
        return self._ids("indices", start, stop, self.num_nodes)

    def edges(self, run: ColumnRun) -> EdgeChunk:
        start, stop, rows = run.start, run.stop, None
        types = np.zeros(stop - start, np.int64)
        if "type_per_edge" in self.arrays:
            types[:] = self._ids("type_per_edge", start, stop, len(self._data_rows))
        if "edge_ids" in self.arrays:
            # Only verified types are safe to index with.
            limits = self._data_rows[types] if self.reader.verifies else 0
            rows = self._ids("edge_ids", start, stop, limits).astype(np.int64, copy=False)
        return EdgeChunk(run, self.sources(start, stop).astype(np.int64, copy=False), types, rows)

    def _ids(self, name: str, start: int, stop: int, limit: int | Array) -> Array:
        info = self.arrays[name]
        ids = self.reader.read_into(info, start, np.empty(stop - start, info.dtype))
        return self.reader.in_range(info, ids, limit)
