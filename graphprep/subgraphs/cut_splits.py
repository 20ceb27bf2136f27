"""Each piece's share of the splits."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from graphprep.runtime.dtypes import DType, index_dtype
from graphprep.runtime.errors import warn
from graphprep.store.arrays import ArrayWriter
from graphprep.store.manifest import ArrayInfo, warn_of_unknown_arrays
from graphprep.store.splits import SplitRows, SplitTable
from graphprep.subgraphs.cut_columns import piece_writers
from graphprep.subgraphs.parent import ParentReader
from graphprep.subgraphs.piece import CutRule, Piece


def warn_of_uncut(parent: ParentReader) -> None:
    warn_of_unknown_arrays(parent.manifest)
    cut = {info.path for table in parent.splits for info in table.arrays.values()}
    in_splits = (info for info in parent.manifest.arrays if info.role == "split")
    if names := [info.label() for info in in_splits if info.path not in cut]:
        warn(f"these name nodes all over the parent, so they are left out: {', '.join(names)}")


def add_link_sources(parent: ParentReader, pieces: Sequence[Piece]) -> None:
    """Held-out links are not in the graph, and without their sources the cut ones would be lost."""

    def add(piece: Piece, chunk: SplitRows) -> None:
        owned = piece.owned.has(chunk.ends[-1].nodes)
        for end in chunk.ends[:-1]:
            piece.nodes.add(end.nodes[owned])

    for table in parent.splits:
        if table.is_of_links:
            parent.broadcast(table.chunks(parent.chunk_bytes), [partial(add, p) for p in pieces])


def cut_splits(parent: ParentReader, pieces: Sequence[Piece], rule: CutRule) -> None:
    take = partial(_take, parent, rule)
    for table in parent.splits:
        # One array at a time, to keep few files open.
        for info in table.arrays.values():
            dtypes = [_dtype(table, info, piece) for piece in pieces]
            with piece_writers(pieces, info, info.key, dtypes) as writers:
                consumers = [partial(take, *own) for own in zip(pieces, writers, strict=True)]
                parent.broadcast(table.chunks(parent.chunk_bytes), consumers)


def _dtype(table: SplitTable, info: ArrayInfo, piece: Piece) -> DType:
    if info.name in table.node_arrays or (table.is_of_links and info.name == "relation"):
        return index_dtype(int(piece.new_ids.of(table.types.node_offsets)[-1]))
    return np.dtype(info.dtype)


def _take(
    parent: ParentReader, rule: CutRule, piece: Piece, writer: ArrayWriter, chunk: SplitRows
) -> None:
    # A row goes to the owner of its last node, if that piece has its other nodes too.
    kept = np.flatnonzero(piece.owned.has(chunk.ends[-1].nodes))
    for end in chunk.ends[:-1]:
        kept = kept[piece.nodes.has(end.nodes[kept])]
    if chunk.edge_types is not None:
        kept = kept[rule.kept_types[chunk.edge_types[kept]]]
    if not len(kept):
        return
    rows, offsets = chunk.arrays[writer.key.name][kept], piece.new_ids.of(parent.types.node_offsets)
    for end in chunk.ends:
        if end.array == writer.key.name:
            local = piece.new_ids.of(end.nodes[kept]) - offsets[end.node_types[kept]]
            rows.reshape(len(kept), -1)[:, end.column] = local
    writer.append(rows)
