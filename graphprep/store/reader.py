"""A dataset read inside a command's budget: its arrays, its edges and its splits."""

from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from graphprep.runtime.chunks import rows_in
from graphprep.runtime.context import Context
from graphprep.runtime.dtypes import Array
from graphprep.runtime.progress import Progress
from graphprep.store.array_reader import ArrayReader, verified_block_size
from graphprep.store.csc import ColumnRun, Csc, EdgeChunk, Wanted, everything
from graphprep.store.encodings import TextColumn, decode, parts_of
from graphprep.store.manifest import ArrayInfo, Manifest
from graphprep.store.splits import SplitTable, split_tables
from graphprep.store.type_index import TypeIndex

R = TypeVar("R")

# Few enough for a chunk's arrays to stay in cache from one operation to the next.
_MAX_CHUNK_EDGES = 2**17


class DatasetReader(ArrayReader):
    """Use it from a job. With `verify`, all that it gives has its hashes and is in range."""

    def __init__(self, path: Path, manifest: Manifest, context: Context, *, verify: bool = False):
        super().__init__(path, verified_block_size(path, manifest) if verify else None)
        self.manifest, self.context, self.types = manifest, context, TypeIndex(manifest)
        self.chunk_bytes = context.budget.chunk_bytes
        self.chunk_edges = min(rows_in(self.chunk_bytes, 16), _MAX_CHUNK_EDGES)

    @cached_property
    def csc(self) -> Csc:
        return Csc.of(self, self.types)

    @cached_property
    def splits(self) -> list[SplitTable]:
        """The tables that name nodes, which are all but those of a set of graphs."""
        return [table for table in split_tables(self, self.types) if table.node_arrays]

    def read_into(self, info: ArrayInfo, start: int, rows: Array) -> Array:
        self.context.workers.stop_if_asked()
        return super().read_into(info, start, rows)

    def scan(
        self, info: ArrayInfo, start: int = 0, stop: int | None = None
    ) -> Iterator[tuple[int, Array]]:
        return self.chunks(info, self.chunk_bytes, start, stop)

    def parts(self, info: ArrayInfo) -> dict[str, ArrayInfo]:
        return parts_of(self.manifest, info)

    def texts(self, info: ArrayInfo, start: int, stop: int) -> tuple[Array, Array]:
        """Rows of a `utf8` column, as (offsets from 0, bytes)."""
        offsets = self.offsets(self.parts(info)["offsets"], start, stop, info.shape[0])
        return offsets - offsets[0], self.read(info, int(offsets[0]), int(offsets[-1]))

    def decoded(self, info: ArrayInfo, start: int = 0, stop: int | None = None) -> Array:
        """Rows as `Dataset.gather` gives them."""
        parts = self.parts(info)
        if info.encoding == "utf8":
            stop = parts["offsets"].shape[0] - 1 if stop is None else stop
            offsets, data = self.texts(info, start, stop)
            return np.array(list(TextColumn(data, offsets)), object)
        values = {name: self.read(part) for name, part in parts.items()}
        return decode(info.encoding, values, self.read(info, start, stop))

    def scan_edges(
        self, step: str, work: Callable[[EdgeChunk], R], wanted: Wanted = everything
    ) -> Iterator[R]:
        """`work` of each chunk that holds `wanted` columns, computed in parallel, in order."""
        csc, progress = self.csc, self.context.progress

        def load(run: ColumnRun) -> tuple[int, R]:
            return run.stop, work(csc.edges(run))

        for done, result in self.context.workers.map(load, csc.runs(self.chunk_edges, wanted)):
            yield result
            progress(Progress(step, done, csc.num_edges, "edges"))
        progress(Progress(step, csc.num_edges, csc.num_edges, "edges"))
