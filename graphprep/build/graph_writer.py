"""Step 3: write sorted slices to the arrays under `graph/`."""

from contextlib import ExitStack
from pathlib import Path

import msgspec
import numpy as np

from graphprep.build import kernels
from graphprep.build.journal import Outcome, array_spans
from graphprep.build.plan import Plan
from graphprep.build.sort import Slice
from graphprep.runtime.chunks import rows_in
from graphprep.runtime.dtypes import Array, index_dtype
from graphprep.store.array_reader import ArrayReader
from graphprep.store.arrays import ArrayWriter, write_array
from graphprep.store.manifest import ArrayInfo, ArrayKey

_INDPTR = ArrayKey(role="graph", name="indptr")


class GraphWriter:
    def __init__(
        self, plan: Plan, root: Path, chunk_bytes: int, so_far: Outcome | None = None
    ) -> None:
        self._plan, self._root, self._chunk_bytes = plan, root, chunk_bytes
        so_far = so_far or Outcome()
        written = {info.name: info for info in so_far.arrays}
        self._open, self._arrays = ExitStack(), {}
        for name, dtype in plan.csc_dtypes.items():
            key = ArrayKey(role="graph", name=name)
            writer = ArrayWriter(root, key, dtype, so_far=written.get(name))
            self._arrays[name] = self._open.enter_context(writer)
        self._counts = np.zeros(len(plan.edge_types), np.int64)
        self._added_loops = [0] * len(plan.edge_types)
        for type_id, edge_type in enumerate(so_far.edge_types):
            self._counts[type_id] = edge_type.count
            self._added_loops[type_id] = edge_type.added_loops

    def close(self) -> None:
        self._open.close()

    def append(self, piece: Slice) -> None:
        self._extend_indptr(piece.columns[:, 0], piece.columns[:, 1] + self._arrays["indices"].rows)
        self._arrays["indices"].append(piece.indices)
        if "type_per_edge" in self._arrays:
            self._arrays["type_per_edge"].append(piece.types)
            self._counts += np.bincount(piece.types, minlength=len(self._counts))
        else:
            self._counts += len(piece.indices)
        if piece.ranks is not None:
            self._arrays["edge_ids"].append(self._edge_ids(piece.ranks, piece.types))

    def so_far(self) -> Outcome:
        """All that another writer needs to carry on."""
        return self._outcome([writer.so_far() for writer in self._arrays.values()], finished=False)

    def finish(self) -> Outcome:
        plan, num_edges = self._plan, self._arrays["indices"].rows
        self._extend_indptr(np.array([plan.num_nodes]), np.array([num_edges]))
        arrays = {
            name: writer.finish(plan.source_dtype if name == "indices" else None)
            for name, writer in self._arrays.items()
        }
        if index_dtype(num_edges) != arrays["indptr"].dtype:
            arrays["indptr"] = self._narrow(arrays["indptr"])
        offsets = np.array(plan.node_offsets, plan.indices_dtype)
        key = ArrayKey(role="graph", name="node_type_offset")
        arrays[key.name] = write_array(self._root, key, offsets)
        return self._outcome(list(arrays.values()), finished=True)

    def _outcome(self, arrays: list[ArrayInfo], finished: bool) -> Outcome:
        totals = zip(self._plan.edge_types, self._counts, self._added_loops, strict=True)
        edge_types = tuple(
            msgspec.structs.replace(edge_type, count=int(count), added_loops=loops)
            for edge_type, count, loops in totals
        )
        spans = array_spans(self._root, arrays, finished=finished)
        return Outcome(spans=spans, arrays=tuple(arrays), edge_types=edge_types)

    def _extend_indptr(self, columns: Array, starts: Array) -> None:
        """An empty column starts where the next non-empty one does."""
        indptr, step = self._arrays["indptr"], rows_in(self._chunk_bytes, 8)
        for first in range(indptr.rows, int(columns[-1]) + 1, step):
            begin, end = np.searchsorted(columns, [first, first + step - 1])
            ends = np.minimum(columns[begin : end + 1] + 1, first + step)
            indptr.append(starts[begin : end + 1].repeat(np.diff(ends, prepend=first)))

    def _edge_ids(self, ranks: Array, types: Array) -> Array:
        """Rows for kept edges. Added loops take new rows after the source's, in node order."""
        rows: Array = ranks & (kernels.GENERATED - 1)
        added = np.flatnonzero(ranks == kernels.ADDED)
        added_types = types[added] if len(types) else np.zeros(len(added), np.uint8)
        for type_id in np.unique(added_types).tolist():
            positions = added[added_types == type_id]
            first = self._plan.edge_types[type_id].source_rows + self._added_loops[type_id]
            rows[positions] = np.arange(first, first + len(positions))
            self._added_loops[type_id] += len(positions)
        return rows

    def _narrow(self, wide: ArrayInfo) -> ArrayInfo:
        """Rewrite `indptr` as int32, for when dropped edges bring the count back within it."""
        with ArrayWriter(self._root, _INDPTR.with_part("narrow"), np.int32) as writer:
            for _, offsets in ArrayReader(self._root).chunks(wide, self._chunk_bytes):
                writer.append(offsets)
            narrow = writer.finish()
        (self._root / narrow.path).replace(self._root / wide.path)
        return msgspec.structs.replace(narrow, part=None, path=wide.path)
