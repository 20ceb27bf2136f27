"""A relation's edges, taken from the stored CSC and regrouped by slab."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import numpy as np

from graphprep.build.buckets import Buckets
from graphprep.build.derive.layout import KEY_BYTES, Layout
from graphprep.dtypes import Array
from graphprep.errors import LimitError
from graphprep.progress import Progress
from graphprep.scanning import Scanner
from graphprep.store.arrays import read_rows
from graphprep.store.manifest import Manifest, endpoints

# Bucket numbers are uint16.
_MAX_SLABS = 2**16


@dataclass(frozen=True)
class StoredRelation:
    manifest: Manifest
    root: Path
    name: str
    targets_are_sources: bool

    def spans(self, step: int) -> Iterator[tuple[int, Array, int, int]]:
        """(first column, offsets from it on, start, stop) over the destination type's columns."""
        first_id, count = self._nodes(endpoints(self.name)[1])
        for column in range(0, count, step):
            last = first_id + min(column + step, count)
            offsets = self._read("indptr", first_id + column, last + 1).astype(np.int64)
            for start in range(int(offsets[0]), int(offsets[-1]), step):
                yield column, offsets, start, min(start + step, int(offsets[-1]))

    def pairs(self, column: int, offsets: Array, start: int, stop: int) -> tuple[Array, Array]:
        """A span's (targets, neighbours) as local int64 IDs, in stored order."""
        names = [edge_type.name for edge_type in self.manifest.edge_types]
        if len(names) > 1:
            kept = np.flatnonzero(
                self._read("type_per_edge", start, stop) == names.index(self.name)
            )
        else:
            kept = np.arange(stop - start)
        sources = self._read("indices", start, stop)[kept].astype(np.int64)
        sources -= self._nodes(endpoints(self.name)[0])[0]
        destinations = np.searchsorted(offsets, start + kept, "right") + (column - 1)
        return (sources, destinations) if self.targets_are_sources else (destinations, sources)

    def _nodes(self, node_type: str) -> tuple[int, int]:
        """The type's first global ID, and its count."""
        types = self.manifest.node_types
        starts = accumulate((t.count for t in types), initial=0)
        return next(
            (s, t.count) for s, t in zip(starts, types, strict=False) if t.name == node_type
        )

    def _read(self, name: str, start: int, stop: int) -> Array:
        info = self.manifest.find("graph", name)
        assert info is not None
        return read_rows(self.root, info, start, stop)


class SlabEdges:
    """Each edge as one key of (block, row in its slab, row in its block), in a file for each slab.

    A CSC lists any one target's neighbours in ascending order, whichever end it is. Buckets keep
    that order, and so does sorting consecutive pieces of one by key.
    """

    def __init__(
        self, relation: StoredRelation, layout: Layout, scanner: Scanner, folder: Path, step: str
    ) -> None:
        if layout.slabs > _MAX_SLABS:
            raise LimitError(
                f"the features are over {_MAX_SLABS:,} times what the budget holds of them",
                remedy="Raise --memory.",
            )
        self._layout, budget, edges = layout, scanner.budget, layout.problem.edges
        capacity = min(budget.resident_bytes // KEY_BYTES, 2 * edges)
        self._buckets = Buckets(max(layout.slabs, 1), 1, capacity, folder / "slab")
        self.per_block = np.zeros(layout.blocks, np.int64)

        def pack(span: tuple[int, Array, int, int]) -> tuple[Array, Array, Array]:
            targets, neighbours = relation.pairs(*span)
            blocks, target_rows = np.divmod(targets, layout.block_rows)
            slabs, slab_rows = np.divmod(neighbours, layout.slab_rows)
            keys = blocks * layout.keys_per_block + slab_rows * layout.block_rows + target_rows
            return slabs.astype(np.uint16), keys[:, None], np.bincount(blocks)

        done = 0
        spans = relation.spans(max(budget.chunk_bytes // KEY_BYTES, 1))
        for slabs, keys, counts in scanner.workers.map(pack, spans):
            self._buckets.add(slabs, keys)
            self.per_block[: len(counts)] += counts
            done += len(keys)
            scanner.progress(Progress(step, done, edges, "edges"))
        self._buckets.seal(release_memory=True)

    def into(self, blocks: range, slab: int) -> Iterator[tuple[Array, Array]]:
        """Pieces of (blocks (n,), links (n, 2)): a link is (row in the slab, row in the block)."""
        layout = self._layout
        low, high = blocks.start * layout.keys_per_block, blocks.stop * layout.keys_per_block
        for piece in self._buckets.read(slab, layout.piece_keys):
            keys = piece[(piece >= low) & (piece < high)]
            if len(keys):
                keys.sort()
                links = np.empty((len(keys), 2), np.int32)
                links[:, 0] = keys // layout.block_rows % layout.slab_rows
                links[:, 1] = keys % layout.block_rows
                yield keys // layout.keys_per_block, links
