"""`--raw` for edges: what the transforms should make of the source, against what is stored."""

from collections.abc import Iterator

import numpy as np

from graphprep.runtime.chunks import rows_in, spans
from graphprep.runtime.dtypes import Array
from graphprep.runtime.progress import Progress
from graphprep.sources.source import EdgeList, Source
from graphprep.store.csc import EdgeChunk
from graphprep.validation.distinct import DistinctPairs, Partitioned
from graphprep.validation.fingerprint import fingerprint
from graphprep.validation.report import CheckFailure
from graphprep.validation.subject import Subject

# Sums are kept for this many ranges of destinations, so that a fault has a place.
_RANGES = 2**10


def check_raw_edges(subject: Subject, source: Source) -> str:
    manifest = subject.manifest
    source_rows = np.array([edge_type.source_rows for edge_type in manifest.edge_types])

    def stored_sums(edges: EdgeChunk) -> Array:
        # Added loops all count as one row past the last; the transforms check tells them apart.
        rows = None if edges.rows is None else np.minimum(edges.rows, source_rows[edges.types])
        return _sums(subject, edges.types, edges.sources, edges.destinations, rows)

    stored = subject.scan_edges("fingerprint edges", stored_sums)
    difference = sum(stored, np.zeros(_RANGES, np.uint64))
    for edge_list in source.edge_lists:
        for sums in _ExpectedEdges(subject, source, edge_list).sums():
            difference -= sums
    if difference.any():
        width = 1 << _range_bits(subject)
        first = int(np.flatnonzero(difference)[0]) * width
        last = min(first + width, manifest.num_nodes) - 1
        raise CheckFailure(f"the edges into nodes {first:,} to {last:,} differ from the source's")
    total = sum(relation.rows for relation in source.relations.values())
    return f"{manifest.num_edges:,} edges follow from the source's {total:,} rows"


def _range_bits(subject: Subject) -> int:
    return (subject.manifest.num_nodes // _RANGES).bit_length()


def _sums(
    subject: Subject, types: Array, sources: Array, destinations: Array, rows: Array | None
) -> Array:
    tags = types if rows is None else rows * len(subject.manifest.edge_types) + types
    return fingerprint(destinations >> _range_bits(subject), _RANGES, sources, destinations, tags)


class _ExpectedEdges:
    """The edges of one list after the transforms, as (tagged source, destination[, rank]) records.

    A source is tagged by adding N for each relation before its own. With at most R rows in a
    relation, a stored edge ranks by its row, a reversed one R later, and an added loop at 2R.
    """

    def __init__(self, subject: Subject, source: Source, edges: EdgeList) -> None:
        manifest, names = subject.manifest, edges.relations
        self._subject, self._edges, self._claims = subject, edges, manifest.transforms
        relations = [source.relations[name] for name in names]
        type_ids = subject.types.edge_type_ids
        self._type_ids = np.array([type_ids[name] for name in names])
        ends = subject.types.ends[self._type_ids]
        within = np.array([subject.holds_own_reverses(name) for name in names])
        reverse = self._claims.inverse_edges or self._claims.reverse_edges

        self._offsets = subject.types.node_offsets[ends]
        self._twin_ids = np.array([type_ids[subject.twins.get(name, name)] for name in names])
        self._has_twin = reverse & ~within
        self._mirrored = reverse & within & ~np.array([r.symmetric for r in relations])
        self._rows = np.array([relation.rows for relation in relations])
        self._most_rows = max(int(self._rows.max()), 1)
        nodes = np.diff(subject.types.node_offsets)[ends[:, 0]]
        self._loops = nodes * within if self._claims.self_loops == "add" else np.zeros_like(nodes)
        self._width = 3 if manifest.find("graph", "edge_ids") else 2

        counts = np.array([relation.num_edges for relation in relations]) * (1 + self._mirrored)
        most = int(self._loops.sum() + (counts.sum() if self._claims.dedup else 0))
        largest = max(manifest.num_nodes * len(names), 2 * self._most_rows)
        self._merged = DistinctPairs(most, self._width, largest, subject.context)

    def sums(self) -> Iterator[Array]:
        context, step = self._subject.context, self._edges.step
        for sums, merging in self._edges.table.scan(context, step, self._from_rows):
            self._merged.add(merging)
            yield sums
        size = rows_in(context.budget.chunk_bytes, 32)
        for relation, count in enumerate(self._loops.tolist()):
            for span in spans(0, count, size):
                nodes = self._offsets[relation, 0] + np.arange(*span)
                loops = np.broadcast_arrays(nodes, nodes, relation, 2 * self._most_rows)
                self._merged.add(self._merged.partitioned(self._records(np.stack(loops))))
        partitions = self._merged.partitions()
        for done, sums in enumerate(context.workers.map(self._from_partition, partitions), 1):
            context.progress(Progress(f"{step}, merge", done, len(partitions), "batches"))
            yield sums

    def _from_rows(self, rows: Array, first_row: int) -> tuple[Array, Partitioned]:
        """Sums of the edges that are kept as they are, and the records that may merge."""
        edges = np.zeros((4, len(rows)), np.int64)  # sources, destinations, relations, ranks
        edges[3] = np.arange(first_row, first_row + len(rows))
        edges[: rows.shape[1]] = rows.T
        relations = edges[2] if len(self._rows) > 1 else [0]
        edges[:2] += self._offsets[relations].T
        if self._mirrored.any():
            mirrored = edges[[1, 0, 2, 3]].compress(self._mirrored[edges[2]], axis=1)
            mirrored[3] += self._most_rows
            edges = np.concatenate([edges, mirrored], axis=1)
        merging = edges[:, :0]
        if self._claims.self_loops != "keep":
            loops = edges[0] == edges[1]
            if self._claims.self_loops == "add":
                merging = edges[:, loops]
            edges = edges.compress(~loops, axis=1)
        if self._claims.dedup:
            merging, edges = np.concatenate([merging, edges], axis=1), edges[:, :0]
        return self._sums(*edges), self._merged.partitioned(self._records(merging))

    def _records(self, edges: Array) -> Array:
        tagged = edges[0] + edges[2] * self._subject.manifest.num_nodes
        return np.stack([tagged, edges[1], edges[3]][: self._width], axis=1)

    def _from_partition(self, number: int) -> Array:
        sums = np.zeros(_RANGES, np.uint64)
        for records in self._merged.take(number):
            relations, sources = np.divmod(records[:, 0], self._subject.manifest.num_nodes)
            sums += self._sums(sources, records[:, 1].copy(), relations, records[:, -1])
        return sums

    def _sums(self, sources: Array, destinations: Array, relations: Array, ranks: Array) -> Array:
        rows = None
        if self._width == 3:
            is_added = ranks >= 2 * self._most_rows
            rows = np.where(is_added, self._rows[relations], ranks % self._most_rows)
        sums = _sums(self._subject, self._type_ids[relations], sources, destinations, rows)
        if self._has_twin.any():
            twinned = self._has_twin[relations]
            types = self._twin_ids[relations][twinned]
            rows = None if rows is None else rows[twinned]
            sums += _sums(self._subject, types, destinations[twinned], sources[twinned], rows)
        return sums
