"""Each node of a piece has the incoming edges that it has in the parent, or none where it should.

A column is summed up as the order-free fingerprint of its (source, type, row), in the parent's
terms. The parent's are worked out once, so a piece costs only as much as it holds.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from graphprep.runtime.chunks import rows_in, spans
from graphprep.runtime.disk import require_free_space
from graphprep.runtime.dtypes import Array
from graphprep.runtime.spill import SpillFile
from graphprep.store.csc import EdgeChunk
from graphprep.store.manifest import PARENT_ROW
from graphprep.validation.fingerprint import fingerprint
from graphprep.validation.pieces.family import Family, StoredPiece, bytes_needed
from graphprep.validation.pieces.held_nodes import depths
from graphprep.validation.subject import Subject

# From a chunk to (which edges count, their sources, their rows), each for all its edges.
Translate = Callable[[EdgeChunk], tuple[Array, Array, Array]]


def kept_types(piece: StoredPiece) -> Array:
    """(edge types,) bool: whether the piece keeps the edges of each type."""
    kept = piece.record.edge_types
    return np.array([kept is None or name in kept for name in piece.types.edge_type_ids], bool)


def check_parent_edges(family: Family, parent: Subject) -> str:
    scratch, first = family.context.scratch, family.pieces[0]
    nodes = parent.manifest.num_nodes + max(piece.manifest.num_nodes for piece in family.pieces)
    remedy = "--scratch chooses another place for validation's temporary files."
    require_free_space(scratch, 8 * nodes, remedy=remedy)
    has_rows = parent.manifest.find("graph", "edge_ids") is not None
    expected = _zeros(scratch / "parent-columns", parent)
    owners = None if first.halo else family.owners
    _add_columns(parent, expected, partial(_in_parent, kept_types(first), owners))
    for piece in family.pieces:
        found, ids = _zeros(scratch / "piece-columns", piece), family.parent_ids(piece)
        for translate in _translations(family, piece, ids, has_rows):
            _add_columns(piece, found, translate)
            del translate
        _compare(family, piece, ids, found, expected)
        found.delete()
        del ids
    stored = sum(piece.manifest.num_edges for piece in family.pieces)
    if not first.halo:
        return f"{stored:,} edges, all that the parent has among the owned nodes"
    blocks = f"so full-neighbour blocks of owned seeds equal the parent's to depth {first.halo}"
    if family.assignment is None:
        return f"{stored:,} edges, in whole columns, {blocks}"
    return f"each of {parent.manifest.num_edges:,} is owned once, in whole columns, {blocks}"


def _in_parent(kept: Array, owners: Array | None, edges: EdgeChunk) -> tuple[Array, Array, Array]:
    counted = kept[edges.types]
    if owners is not None:
        counted &= owners[edges.sources] == owners[edges.destinations]
    return counted, edges.sources, edges.types if edges.rows is None else edges.rows


def _translations(
    family: Family, piece: StoredPiece, ids: Array, has_rows: bool
) -> Iterator[Translate]:
    """One for each window of `_parent_row` that fits the budget. Each edge counts in just one."""
    if not has_rows:
        yield lambda edges: (np.ones(len(edges.types), bool), ids[edges.sources], edges.types)
        return
    types = piece.manifest.edge_types
    tables = {
        t.name: piece.generated("edge_data", t.name, PARENT_ROW) for t in types if not t.reverse_of
    }
    bounds = np.cumsum([0, *(info.shape[0] for info in tables.values())])
    start_of = dict(zip(tables, bounds.tolist(), strict=False))
    starts = np.array([start_of[entry.reverse_of or entry.name] for entry in types])
    held = bytes_needed(len(family.owners), family.owners.itemsize, len(ids), piece.halo)
    dtype = np.result_type(np.int32, *{info.dtype for info in tables.values()})
    size = rows_in(family.context.budget.spare_bytes - held, dtype.itemsize)
    for low, high in spans(0, bounds[-1], size):
        window = np.empty(high - low, dtype)
        for name, info in tables.items():
            shift = start_of[name] - low
            for first, rows in piece.scan(info, max(-shift, 0), len(window) - shift):
                window[first + shift :][: len(rows)] = rows
        yield partial(_in_window, ids, starts - low, window)
        del window


def _in_window(
    ids: Array, starts: Array, window: Array, edges: EdgeChunk
) -> tuple[Array, Array, Array]:
    at = starts[edges.types] + edges.rows
    return (at >= 0) & (at < len(window)), ids[edges.sources], window.take(at, mode="clip")


def _zeros(path: Path, subject: Subject) -> SpillFile:
    """A file of one uint64 for each node."""
    file = SpillFile(path, np.uint64)
    file.reserve(subject.manifest.num_nodes)
    return file


def _add_columns(subject: Subject, file: SpillFile, translate: Translate) -> None:
    def sums(edges: EdgeChunk) -> tuple[int, Array]:
        counted, sources, rows = translate(edges)
        first, last = int(edges.destinations[0]), int(edges.destinations[-1])
        # Edges that do not count go to one more group, which is dropped.
        groups = np.where(counted, edges.destinations, last + 1) - first
        parts = (sources.astype(np.int64), edges.types, rows.astype(np.int64))
        return first, fingerprint(groups, last - first + 2, *parts)[:-1]

    for first, added in subject.scan_edges("compare edges", sums):
        file.write(first, added + file.read(first, first + len(added)))


def _compare(
    family: Family, piece: StoredPiece, ids: Array, found: SpillFile, expected: SpillFile
) -> None:
    inner = max(piece.halo - 1, 0)
    depth = depths(piece, inner) if piece.halo else None
    step, at = rows_in(piece.chunk_bytes, 8), 0
    while at < len(ids):
        family.context.workers.stop_if_asked()
        nodes = ids[at : at + step].astype(np.int64)
        nodes = nodes[nodes < nodes[0] + step]
        wanted = expected.read(int(nodes[0]), int(nodes[-1]) + 1)[nodes - nodes[0]]
        outermost = np.zeros(len(nodes), bool)
        if depth is not None:
            outermost = depth[at : at + len(nodes)] > inner
        wanted[outermost] = 0
        if (bad := found.read(at, at + len(nodes)) != wanted).any():
            name = family.node_name(nodes[bad][0])
            if outermost[bad][0]:
                raise piece.fault(f"{name} is at the rim of the halo, and yet has incoming edges")
            raise piece.fault(f"the edges into {name} differ in number, source, type or row")
        at += len(nodes)
