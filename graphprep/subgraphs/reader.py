"""The parent dataset, in bounded batches. Nothing is mapped, and what is not wanted is not read."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from graphprep.dtypes import Array
from graphprep.errors import InputError
from graphprep.progress import Progress
from graphprep.scanning import Scanner
from graphprep.store.arrays import DATA_OFFSET, hash_span, read_rows
from graphprep.store.dataset import Dataset
from graphprep.store.encodings import parts_of
from graphprep.store.manifest import ArrayInfo, endpoints
from graphprep.subgraphs import kernels
from graphprep.subgraphs.id_set import IdSet

T = TypeVar("T")
R = TypeVar("R")

# Whether anything in [start, stop) is needed.
Wanted = Callable[[int, int], bool]
# Enough to hide the cost of a call for each piece, and few enough to stay in cache.
_MAX_STEP = 2**18
_ANY_SOURCE = np.empty(0, np.uint64)


@dataclass(frozen=True, eq=False)
class EdgeBatch:
    """Consecutive edges in stored order, as int64 and in range. A hub spans several batches."""

    first_position: int
    first_column: int
    # Where each column starts in this batch, and where the last ends.
    offsets: Array
    sources: Array
    types: Array
    rows: Array | None

    def destinations(self) -> Array:
        return (self.first_column + np.arange(len(self.offsets) - 1)).repeat(np.diff(self.offsets))

    def edges_into(self, nodes: IdSet, sources: IdSet | None, types: Array) -> tuple[Array, Array]:
        """(place in the batch, destination) of the edges from `sources`, or any, to `nodes`."""
        places, destinations = np.empty((2, len(self.sources)), np.int64)
        count = kernels.edges_into(
            nodes.between(self.first_column, self.first_column + len(self.offsets) - 1),
            self.first_column, self.offsets, self.sources, self.types,
            _ANY_SOURCE if sources is None else sources.words, types, places, destinations,
        )  # fmt: skip
        return places[:count], destinations[:count]


class ParentReader:
    """Use it from a job. Each hash block is checked on first use, so no damage is copied."""

    def __init__(self, dataset: Dataset, scanner: Scanner) -> None:
        self.dataset, self.manifest, self.scanner = dataset, dataset.manifest, scanner
        self.num_nodes = self.manifest.num_nodes
        self.node_counts = np.array([entry.count for entry in self.manifest.node_types])
        self.node_offsets = np.concatenate([[0], self.node_counts.cumsum()])
        # (edge types, 2): the node types of their sources and destinations.
        self.ends = np.array(
            [[dataset.node_types.index(end) for end in endpoints(t)] for t in dataset.edge_types]
        )
        self.graph = {info.name: info for info in self.manifest.arrays if info.role == "graph"}
        # IDs in a batch of nodes, edges or rows.
        self.step = min(max(scanner.budget.chunk_bytes // 4, 1), _MAX_STEP)
        self._data_rows = np.array([entry.data_rows for entry in self.manifest.edge_types])
        self._checked: set[tuple[str, int]] = set()
        self._checking = threading.Lock()

    def span(self, node_type: str) -> tuple[int, int]:
        """The global IDs of a type."""
        place = self.dataset.node_types.index(node_type)
        return int(self.node_offsets[place]), int(self.node_offsets[place + 1])

    def damaged(self, info: ArrayInfo, cause: str) -> InputError:
        remedy = "Convert the raw data again; `graphprep validate` says what is damaged."
        return InputError(cause, file=self.dataset.path / info.path, remedy=remedy)

    def read(self, info: ArrayInfo, start: int, stop: int) -> Array:
        self.scanner.workers.stop_if_asked()
        rows = read_rows(self.dataset.path, info, start, stop)
        if rows.nbytes:
            size, first = self.manifest.hash_block_size, start * rows[:1].nbytes
            for block in range(first // size, (first + rows.nbytes - 1) // size + 1):
                self._check(info, block)
        return rows

    def rows_at_once(self, infos: Iterable[ArrayInfo]) -> int:
        row_bytes = sum(info.nbytes // max(info.shape[0], 1) for info in infos)
        return max(self.scanner.budget.chunk_bytes // max(row_bytes, 16), 1)

    def rows(self, info: ArrayInfo, wanted: Wanted, step: str) -> Iterator[tuple[int, Array]]:
        """(first row, rows)."""
        size, total = self.rows_at_once([info]), info.shape[0]
        spans = ((first, min(first + size, total)) for first in range(0, total, size))
        needed = (span for span in spans if wanted(*span))
        for first, rows in self.scanner.workers.map(lambda s: (s[0], self.read(info, *s)), needed):
            yield first, rows
            self.scanner.progress(Progress(step, first, total, "rows"))
        self.scanner.progress(Progress(step, total, total, "rows"))

    def texts(self, info: ArrayInfo, start: int, stop: int) -> Iterator[tuple[int, Array, Array]]:
        """(first row, offsets from 0, bytes) of a `utf8` column."""
        part = parts_of(self.manifest, info)["offsets"]
        for first in range(start, stop, self.step):
            offsets = self._offsets(part, first, min(first + self.step, stop), info.shape[0])
            row = 0
            while row < len(offsets) - 1:
                end = int(offsets.searchsorted(offsets[row] + 4 * self.step, "right")) - 1
                end = max(end, row + 1)
                data = self.read(info, int(offsets[row]), int(offsets[end]))
                yield first + row, offsets[row : end + 1] - offsets[row], data
                row = end

    def edges(self, wanted: Wanted, step: str) -> Iterator[EdgeBatch]:
        """The batches that hold `wanted` columns."""
        total = self.manifest.num_edges
        for batch in self.scanner.workers.map(lambda span: self._batch(*span), self._spans(wanted)):
            yield batch
            self.scanner.progress(Progress(step, batch.first_position, total, "edges"))
        self.scanner.progress(Progress(step, total, total, "edges"))

    def deal(
        self, batches: Iterable[T], takers: Sequence[R], work: Callable[[T, R], object]
    ) -> None:
        """Show each batch to every taker. A taker gets them in order, on one thread at a time."""

        def serve(batch: T, hand: Sequence[R]) -> None:
            for taker in hand:
                work(batch, taker)

        threads = min(self.scanner.budget.threads, len(takers))
        hands = [takers[first::threads] for first in range(threads)]
        for batch in batches:
            list(self.scanner.workers.map(partial(serve, batch), hands))

    def _check(self, info: ArrayInfo, block: int) -> None:
        size = self.manifest.hash_block_size
        with self._checking:
            if (info.path, block) in self._checked:
                return
            # Whoever claims a damaged block fails the run, so other readers need not wait.
            self._checked.add((info.path, block))
        start, length = DATA_OFFSET + block * size, min(size, info.nbytes - block * size)
        found = hash_span(self.dataset.path / info.path, start, length)
        if info.hashes[block : block + 1] != (found,):
            raise self.damaged(info, "it does not match its hashes")

    def _offsets(self, info: ArrayInfo, start: int, stop: int, limit: int) -> Array:
        offsets = self.read(info, start, stop + 1).astype(np.int64)
        whole = len(offsets) == stop + 1 - start
        if not whole or offsets[0] < 0 or offsets[-1] > limit or (np.diff(offsets) < 0).any():
            raise self.damaged(info, f"its offsets do not ascend from 0 to {limit:,}")
        return offsets

    def _spans(self, wanted: Wanted) -> Iterator[tuple[int, Array]]:
        """(first column, the positions at which its columns start and end)."""
        for first in range(0, self.num_nodes, self.step):
            last = min(first + self.step, self.num_nodes)
            if not wanted(first, last):
                continue
            offsets = self._offsets(self.graph["indptr"], first, last, self.manifest.num_edges)
            for start in range(int(offsets[0]), int(offsets[-1]), self.step):
                stop = min(start + self.step, int(offsets[-1]))
                low, high = (offsets.searchsorted([start, stop - 1], "right") - 1).tolist()
                if wanted(first + low, first + high + 1):
                    yield first + low, offsets[low : high + 2].clip(start, stop)

    def _batch(self, first_column: int, offsets: Array) -> EdgeBatch:
        start, stop = int(offsets[0]), int(offsets[-1])

        def ids(name: str, limit: int | Array) -> Array:
            values = self.read(self.graph[name], start, stop).astype(np.int64, copy=False)
            if len(values) != stop - start or values.min() < 0 or (values >= limit).any():
                raise self.damaged(self.graph[name], "it holds a value that is out of range")
            return values

        typed = "type_per_edge" in self.graph
        types = ids("type_per_edge", len(self.ends)) if typed else np.zeros(stop - start, np.int64)
        rows = ids("edge_ids", self._data_rows[types]) if "edge_ids" in self.graph else None
        sources = ids("indices", self.num_nodes)
        return EdgeBatch(start, first_column, offsets - start, sources, types, rows)


def any_of(sets: Sequence[IdSet], offset: int = 0) -> Wanted:
    return lambda start, stop: any(ids.may_have(offset + start, offset + stop) for ids in sets)


def everything(start: int, stop: int) -> bool:
    return True
