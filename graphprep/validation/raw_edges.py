"""`--raw` for edges: what the transforms should make of the source, against what is stored."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from graphprep.dtypes import Array
from graphprep.progress import Progress
from graphprep.sources.source import Relation, Source
from graphprep.store.manifest import endpoints
from graphprep.validation.distinct import DistinctPairs
from graphprep.validation.edge_scan import Edges, scan_edges
from graphprep.validation.fingerprint import fingerprint
from graphprep.validation.report import Fault
from graphprep.validation.subject import Subject

# Sums are kept for this many ranges of destinations, so that a fault has a place.
_RANGES = 2**10


def check_raw_edges(subject: Subject, source: Source) -> str:
    manifest = subject.manifest
    source_rows = np.array([edge_type.source_rows for edge_type in manifest.edge_types])

    def stored_sums(edges: Edges, _: Edges) -> Array:
        # Added loops all count as one row past the last; the transforms check tells them apart.
        rows = None if edges.rows is None else np.minimum(edges.rows, source_rows[edges.types])
        return _sums(subject, edges.types, edges.sources, edges.destinations, rows)

    difference = sum(
        scan_edges(subject, "fingerprint edges", stored_sums), np.zeros(_RANGES, np.uint64)
    )
    for name, relation in source.relations.items():
        for sums in _Expected(subject, name, relation).sums():
            difference -= sums
    if difference.any():
        width = 1 << _range_bits(subject)
        first = int(np.flatnonzero(difference)[0]) * width
        last = min(first + width, manifest.num_nodes) - 1
        raise Fault(f"the edges into nodes {first:,} to {last:,} differ from the source's")
    total = sum(relation.rows for relation in source.relations.values())
    return f"{manifest.num_edges:,} edges follow from the source's {total:,} rows"


def _range_bits(subject: Subject) -> int:
    return (subject.manifest.num_nodes // _RANGES).bit_length()


def _sums(
    subject: Subject, types: Array, sources: Array, destinations: Array, rows: Array | None
) -> Array:
    tags = types if rows is None else rows * len(subject.manifest.edge_types) + types
    return fingerprint(destinations >> _range_bits(subject), _RANGES, sources, destinations, tags)


class _Expected:
    """The edges of one relation after the transforms, as (source, destination[, rank]) records.

    With R rows, a stored edge ranks by its row, a reversed one R later, and an added loop at 2R.
    """

    def __init__(self, subject: Subject, name: str, relation: Relation) -> None:
        self._subject, self._name, self._relation = subject, name, relation
        self._claims = claims = subject.manifest.transforms
        start, end = endpoints(name)
        self._offsets = subject.node_offsets[
            [subject.node_type_ids[start], subject.node_type_ids[end]]
        ]
        self._loops = subject.id_counts[start] if start == end and claims.self_loops == "add" else 0
        self._reverse = claims.inverse_edges or claims.reverse_edges
        self._symmetric = self._reverse and start == end
        self._width = 3 if subject.manifest.find("graph", "edge_ids") else 2
        most = relation.rows * (1 + self._symmetric) + self._loops if claims.dedup else self._loops
        largest = max(subject.manifest.num_nodes, 2 * relation.rows)
        self._merged = DistinctPairs(most, self._width, largest, subject.scanner)

    def sums(self) -> Iterator[Array]:
        scanner, step = self._subject.scanner, f"read {self._name}"
        for sums, parts in scanner.scan(self._relation.pairs, step, self._from_rows):
            self._merged.add(parts)
            yield sums
        size = max(scanner.budget.chunk_bytes // 24, 1)
        for first in range(0, self._loops, size):
            nodes = self._offsets[0] + np.arange(first, min(first + size, self._loops))
            loops = np.stack([nodes, nodes, np.full_like(nodes, 2 * self._relation.rows)], axis=1)
            self._merged.add(self._merged.split(loops[:, : self._width]))
        partitions = self._merged.partitions()
        for done, sums in enumerate(scanner.workers.map(self._from_partition, partitions), 1):
            scanner.progress(Progress(f"merge {self._name}", done, len(partitions), "batches"))
            yield sums

    def _from_rows(self, pairs: Array, first_row: int) -> tuple[Array, list[Array]]:
        """Sums of the edges that are kept as they are, and the records that may merge."""
        count = len(pairs)
        columns = np.empty((self._width, count * (1 + self._symmetric)), np.int64)
        columns[:2, :count] = pairs.T + self._offsets[:, None]
        columns[2:, :count] = np.arange(first_row, first_row + count)
        if self._symmetric:
            columns[:2, count:] = columns[1::-1, :count]
            columns[2:, count:] = columns[2:, :count] + self._relation.rows
        merging = columns[:, :0]
        if self._claims.self_loops != "keep":
            loops = columns[0] == columns[1]
            if self._claims.self_loops == "add":
                merging = columns[:, loops]
            columns = columns.compress(~loops, axis=1)
        if self._claims.dedup:
            merging, columns = np.concatenate([merging, columns], axis=1), columns[:, :0]
        return self._sums(columns), self._merged.split(merging.T)

    def _from_partition(self, number: int) -> Array:
        chunks = self._merged.take(number)
        return sum((self._sums(records.T) for records in chunks), np.zeros(_RANGES, np.uint64))

    def _sums(self, columns: Array) -> Array:
        subject, total = self._subject, self._relation.rows
        sources, destinations, *ranks = map(np.ascontiguousarray, columns)
        rows = np.where(ranks[0] < total, ranks[0], ranks[0] - total) if ranks else None
        of_type = partial(np.full_like, sources)
        sums = _sums(
            subject, of_type(subject.edge_type_ids[self._name]), sources, destinations, rows
        )
        for type_id, edge_type in enumerate(subject.manifest.edge_types):
            if self._reverse and edge_type.reverse_of == self._name:
                sums += _sums(subject, of_type(type_id), destinations, sources, rows)
        return sums
