"""One derived array, from the edges and the neighbours' features to the finished file."""

import math
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from graphprep.build.derive.edges import SlabEdges, StoredRelation
from graphprep.build.derive.layout import (
    KEY_BYTES,
    Layout,
    Problem,
    choose_layout,
    least_room,
    round_bytes,
    split_into_rounds,
)
from graphprep.build.derive.spill import Spill
from graphprep.build.derive.sums import Sums
from graphprep.disk import require_free_space
from graphprep.dtypes import Array, DType
from graphprep.errors import InputError
from graphprep.progress import Progress
from graphprep.scanning import Scanner
from graphprep.store.arrays import DATA_OFFSET, ArrayWriter, as_bytes, locate
from graphprep.store.manifest import ArrayInfo, ArrayKey, Manifest, endpoints, item_size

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
    scanner: Scanner,
) -> ArrayInfo:
    """Write `node_type`'s `feat`: the mean of the rows of `features` over `relation`'s edges.

    It must be the only job, because it uses all of the budget's spare bytes.
    """
    problem = Problem(
        targets=next(t.count for t in manifest.node_types if t.name == node_type),
        neighbours=features.shape[0],
        edges=next(t.count for t in manifest.edge_types if t.name == relation),
        width=math.prod(features.shape[1:]),
        item_size=item_size(features.dtype),
    )
    key = ArrayKey(role="node_data", type=node_type, name="feat")
    stored = StoredRelation(manifest, root, relation, endpoints(relation)[0] == node_type)
    out_root.mkdir(parents=True, exist_ok=True)
    require_free_space(out_root, problem.output_bytes, remedy=_REMEDY)
    one_disk = out_root.stat().st_dev == scanner.scratch.stat().st_dev
    reserved = problem.output_bytes if one_disk else 0
    room = shutil.disk_usage(scanner.scratch).free - reserved - KEY_BYTES * problem.edges
    layout = choose_layout(problem, scanner.budget, room)
    needed = KEY_BYTES * problem.edges + (least_room(problem) if layout.spills else 0)
    require_free_space(scanner.scratch, reserved + needed, remedy=_SCRATCH_REMEDY)

    with (
        tempfile.TemporaryDirectory(prefix="derive-", dir=scanner.scratch) as folder,
        ArrayWriter(out_root, key, features.dtype, features.shape[1:]) as writer,
    ):
        step = f"derive {key.label()}"
        edges = SlabEdges(stored, layout, scanner, Path(folder), f"{step}: group edges")
        job = _Job(layout, edges, features, locate(features_root, features), scanner, step)
        if layout.spills:
            block_bytes = edges.per_block * problem.spill_bytes_per_edge
            # Only now is it known whether hubs make one block larger than a round.
            largest = int(block_bytes.max(initial=0))
            require_free_space(scanner.scratch, reserved + largest, remedy=_SCRATCH_REMEDY)
            rounds = split_into_rounds(block_bytes, round_bytes(problem, room))
            pieces = job.through_scratch(rounds, Path(folder))
        else:
            pieces = job.directly()
        for means in pieces:
            writer.append(means)
            scanner.progress(Progress(step, writer.rows, problem.targets, "rows"))
        return msgspec.structs.replace(writer.finish(), derived_over=relation)


@dataclass
class _Job:
    """Two ways to the same means, as (n, width) pieces in order of target."""

    layout: Layout
    edges: SlabEdges
    features: ArrayInfo
    path: Path
    scanner: Scanner
    step: str
    _edges_read: int = 0

    def directly(self) -> Iterator[Array]:
        sums = self._new_sums()
        for block in range(self.layout.blocks):
            for slab, _, links in self._pass(range(block, block + 1)):
                sums.add(slab, links)
            yield from sums.means(self.layout.rows_of(block), self.scanner)

    def through_scratch(self, rounds: list[range], folder: Path) -> Iterator[Array]:
        spill = Spill(self.layout.problem, self._dtype, self.scanner, folder)
        for blocks in rounds:
            # Two calls, so that the slab is freed before the sums are made, and the reverse.
            self._scatter(blocks, spill)
            yield from self._gather(blocks, spill)

    def _scatter(self, blocks: range, spill: Spill) -> None:
        for piece in self._pass(blocks):
            spill.add(*piece)

    def _gather(self, blocks: range, spill: Spill) -> Iterator[Array]:
        sums = self._new_sums()
        for block in blocks:
            for rows, links in spill.take(block):
                sums.add(rows, links)
            yield from sums.means(self.layout.rows_of(block), self.scanner)

    def _pass(self, blocks: range) -> Iterator[tuple[Array, Array, Array]]:
        """(slab, blocks, links), front to back. A slab with no edge into `blocks` is not read."""
        layout, problem = self.layout, self.layout.problem
        slab = np.empty((layout.slab_rows, problem.width), self._dtype)
        for number in range(layout.slabs):
            for index, (edge_blocks, links) in enumerate(self.edges.into(blocks, number)):
                self.scanner.workers.stop_if_asked()
                if index == 0:
                    first = number * layout.slab_rows
                    self._load(first, slab[: problem.neighbours - first])
                yield slab, edge_blocks, links
                self._edges_read += len(links)
                self.scanner.progress(
                    Progress(f"{self.step}: read rows", self._edges_read, problem.edges, "edges")
                )

    def _load(self, first: int, rows: Array) -> None:
        with self.path.open("rb") as file:
            file.seek(DATA_OFFSET + first * self.layout.problem.row_bytes)
            if file.readinto(as_bytes(rows)) != rows.nbytes:
                raise InputError("the file is shorter than the manifest says", file=self.path)

    def _new_sums(self) -> Sums:
        return Sums(self.layout, self._dtype, self.features.label())

    @property
    def _dtype(self) -> DType:
        return np.dtype(self.features.dtype)
