"""One derived array, from the edges and the neighbours' features to the finished file."""

import math
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from graphprep.build.derive import layout
from graphprep.build.derive.layout import KEY_BYTES, Blocking, Problem
from graphprep.build.derive.row_spill import RowSpill
from graphprep.build.derive.slab_edges import SlabEdges
from graphprep.build.derive.sums import Sums
from graphprep.runtime.context import Context
from graphprep.runtime.disk import require_free_space
from graphprep.runtime.dtypes import Array, DType
from graphprep.runtime.progress import Progress
from graphprep.runtime.structs import item_size
from graphprep.store.array_reader import ArrayReader
from graphprep.store.arrays import ArrayWriter
from graphprep.store.manifest import ArrayInfo, ArrayKey, Manifest
from graphprep.store.reader import DatasetReader

_REMEDY = "Free some space, or choose a place on another disk."
_SCRATCH_REMEDY = f"{_REMEDY} --scratch moves the files that --derive-features spills."


def derive_means(
    manifest: Manifest,
    root: Path,
    node_type: str,
    relation: str,
    features: ArrayInfo,
    features_root: Path,
    out_root: Path,
    context: Context,
) -> ArrayInfo:
    """Write `node_type`'s `feat`: the mean of the rows of `features` over `relation`'s edges.

    It must be the only job, because it uses all of the budget's spare bytes.
    """
    stored = DatasetReader(root, manifest, context)
    problem = Problem(
        targets=stored.types.node_counts[node_type],
        neighbours=features.shape[0],
        edges=next(t.count for t in manifest.edge_types if t.name == relation),
        width=math.prod(features.shape[1:]),
        item_size=item_size(features.dtype),
    )
    key = ArrayKey(role="node_data", type=node_type, name="feat")
    out_root.mkdir(parents=True, exist_ok=True)
    require_free_space(out_root, problem.output_bytes, remedy=_REMEDY)
    one_disk = out_root.stat().st_dev == context.scratch.stat().st_dev
    reserved = problem.output_bytes if one_disk else 0
    room = shutil.disk_usage(context.scratch).free - reserved - KEY_BYTES * problem.edges
    blocking = layout.choose_layout(problem, context.budget, room)
    needed = layout.least_scratch(problem, blocking.spills)
    require_free_space(context.scratch, reserved + needed, remedy=_SCRATCH_REMEDY)

    with (
        tempfile.TemporaryDirectory(prefix="derive-", dir=context.scratch) as folder,
        ArrayWriter(out_root, key, features.dtype, features.shape[1:]) as writer,
    ):
        step = f"derive {key.label()}"
        edges = SlabEdges(stored, relation, node_type, blocking, Path(folder), step)
        job = _MeanJob(blocking, edges, features, ArrayReader(features_root), context, step)
        if blocking.spills:
            block_bytes = edges.per_block * problem.spill_bytes_per_edge
            # Only now is it known whether hubs make one block larger than a round.
            largest = int(block_bytes.max(initial=0))
            require_free_space(context.scratch, reserved + largest, remedy=_SCRATCH_REMEDY)
            rounds = layout.split_into_rounds(block_bytes, layout.round_bytes(problem, room))
            pieces = job.through_scratch(rounds, Path(folder))
        else:
            pieces = job.directly()
        for means in pieces:
            writer.append(means)
            context.progress(Progress(step, writer.rows, problem.targets, "rows"))
        return msgspec.structs.replace(writer.finish(), derived_over=relation)


@dataclass
class _MeanJob:
    """Two ways to the same means, as (n, width) pieces in order of target."""

    blocking: Blocking
    edges: SlabEdges
    features: ArrayInfo
    reader: ArrayReader
    context: Context
    step: str
    _edges_read: int = 0

    def directly(self) -> Iterator[Array]:
        sums = self._new_sums()
        for block in range(self.blocking.blocks):
            for slab, _, links in self._pass(range(block, block + 1)):
                sums.add(slab, links)
            yield from sums.means(self.blocking.rows_of(block), self.context)

    def through_scratch(self, rounds: list[range], folder: Path) -> Iterator[Array]:
        spill = RowSpill(self.blocking.problem, self._dtype, self.context, folder)
        for blocks in rounds:
            # Two calls, so that the slab is freed before the sums are made, and the reverse.
            self._scatter(blocks, spill)
            yield from self._gather(blocks, spill)

    def _scatter(self, blocks: range, spill: RowSpill) -> None:
        for piece in self._pass(blocks):
            spill.add(*piece)

    def _gather(self, blocks: range, spill: RowSpill) -> Iterator[Array]:
        sums = self._new_sums()
        for block in blocks:
            for rows, links in spill.take(block):
                sums.add(rows, links)
            yield from sums.means(self.blocking.rows_of(block), self.context)

    def _pass(self, blocks: range) -> Iterator[tuple[Array, Array, Array]]:
        """(slab, blocks, links), front to back. A slab with no edge into `blocks` is not read."""
        blocking, problem = self.blocking, self.blocking.problem
        step = f"{self.step}: read rows"
        slab = np.empty((blocking.slab_rows, problem.width), self._dtype)
        for number in range(blocking.slabs):
            for index, (edge_blocks, links) in enumerate(self.edges.into(blocks, number)):
                self.context.workers.stop_if_asked()
                if index == 0:
                    first = number * blocking.slab_rows
                    self.reader.read_into(self.features, first, slab[: problem.neighbours - first])
                yield slab, edge_blocks, links
                self._edges_read += len(links)
                self.context.progress(Progress(step, self._edges_read, problem.edges, "edges"))

    def _new_sums(self) -> Sums:
        return Sums(self.blocking, self._dtype, self.features.label())

    @property
    def _dtype(self) -> DType:
        return np.dtype(self.features.dtype)
