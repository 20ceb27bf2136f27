"""Checks of which nodes the pieces hold."""

from functools import partial

import numpy as np

from graphprep.runtime.dtypes import Array
from graphprep.store.csc import EdgeChunk
from graphprep.store.manifest import OWNER, PARENT_ID, PARENT_ROW, ArrayInfo
from graphprep.validation.pieces.family import Family, StoredPiece
from graphprep.validation.report import CheckFailure


def check_parent_ids(family: Family) -> str:
    """After this, IDs and rows can be used to index the parent."""
    parent = family.parent
    for piece in family.pieces:
        for type, count in zip(piece.types.node_counts, np.diff(family.node_offsets), strict=True):
            _check_ascent(piece, piece.generated("node_data", type, PARENT_ID), count)
        if parent is None or parent.manifest.find("graph", "edge_ids") is None:
            continue
        if piece.manifest.find("graph", "edge_ids") is None:
            raise piece.fault("the parent has edge_ids, and this has none")
        for own, entry in zip(piece.manifest.edge_types, parent.manifest.edge_types, strict=True):
            if not own.reverse_of:
                rows = piece.generated("edge_data", own.name, PARENT_ROW)
                _check_ascent(piece, rows, entry.data_rows)
    held = sum(piece.manifest.num_nodes for piece in family.pieces)
    return f"{held:,} IDs, ascending and in range; the parent has {family.node_offsets[-1]:,} nodes"


def _check_ascent(piece: StoredPiece, info: ArrayInfo, count: int) -> None:
    previous = -1
    for first, ids in piece.scan(info):
        if (bad := (ids <= np.concatenate([[previous], ids[:-1]])) | (ids >= count)).any():
            raise piece.fault(
                f"{info.path}: row {first + np.argmax(bad):,} has {ids[bad][0]},"
                f" which is out of order or not among the parent's {count:,}"
            )
        previous = ids[-1]


def check_owners(family: Family) -> str:
    if family.assignment is None:
        return _check_lone_owners(family.pieces[0])
    owners, total = family.owners, family.node_offsets[-1]
    if len(owners) != total:
        raise CheckFailure(f"the assignment has {len(owners):,} entries for {total:,} nodes")
    assigned = count_parts(owners, len(family.pieces))
    for piece in family.pieces:
        owned = 0
        for type, first, ids in piece.node_column(PARENT_ID):
            nodes = ids + family.node_offsets[type]
            claimed = family.owner_rows(piece, type, first, len(ids))
            if (bad := claimed != owners[nodes]).any():
                node = nodes[bad][0]
                raise piece.fault(
                    f"{OWNER} gives {family.node_name(node)} to part {claimed[bad][0]},"
                    f" and the assignment to part {owners[node]}"
                )
            owned += int(np.count_nonzero(claimed == piece.index))
        if owned != assigned[piece.index]:
            raise piece.fault(f"it holds {owned:,} of its {assigned[piece.index]:,} nodes")
    return f"each of {total:,} nodes is owned by the one part that the assignment names"


def _check_lone_owners(piece: StoredPiece) -> str:
    assert piece.record.part is not None
    owned, parts = 0, piece.record.part.of
    for _, _, owners in piece.node_column(OWNER):
        if (bad := (owners < 0) | (owners >= parts)).any():
            raise piece.fault(f"{OWNER} has {owners[bad][0]}, but there are {parts} parts")
        owned += int(np.count_nonzero(owners == piece.index))
    return f"it owns {owned:,} nodes; only the partition's folder can show that no other part does"


def count_parts(owners: Array, parts: int) -> Array:
    # The nodes are counted in chunks, because bincount first copies its input as int64.
    counts = np.zeros(parts, np.int64)
    for first in range(0, len(owners), 2**18):
        counts += np.bincount(owners[first : first + 2**18], minlength=parts)
    return counts


def check_halo(family: Family) -> str:
    """No node lies too deep. The `parent-edges` check shows that the halo lacks nothing."""
    for piece in family.pieces:
        depth = depths(piece, piece.halo)
        if depth.max(initial=0) > piece.halo:
            name = family.node_name(family.parent_ids(piece)[depth.argmax()])
            raise piece.fault(f"it holds {name}, which lies outside a halo of depth {piece.halo}")
    return f"no node lies deeper than {family.pieces[0].halo}"


def depths(piece: StoredPiece, farthest: int) -> Array:
    """(n,) hops along the piece's own edges to a node that it owns, or else `farthest + 1`."""
    depth = np.full(piece.manifest.num_nodes, farthest + 1, np.min_scalar_type(farthest + 1))
    # A link's source belongs to the halo even where the link is not in the graph.
    for table in piece.splits:
        for rows in table.chunks(piece.chunk_bytes):
            for end in rows.ends[:-1]:
                depth[end.nodes] = 1
    for _, first, owners in piece.node_column(OWNER):
        depth[first : first + len(owners)][owners == piece.index] = 0
    for hop in range(farthest):
        for sources in piece.scan_edges("check the halo", partial(_sources_into, depth, hop)):
            depth[sources] = np.minimum(depth[sources], hop + 1)
        if not any(hop + 1 in depth[at : at + 2**20] for at in range(0, len(depth), 2**20)):
            break
    return depth


def _sources_into(depth: Array, hop: int, edges: EdgeChunk) -> Array:
    return np.asarray(edges.sources[depth[edges.destinations] == hop])
