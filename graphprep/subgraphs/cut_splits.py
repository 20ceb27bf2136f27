"""Each piece's share of the splits."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

import numpy as np

from graphprep.dtypes import index_dtype
from graphprep.errors import warn
from graphprep.store.arrays import ArrayWriter
from graphprep.store.manifest import ArrayInfo, Manifest
from graphprep.store.splits import is_link_split
from graphprep.subgraphs.cut_columns import described_as
from graphprep.subgraphs.piece import Piece, Rule
from graphprep.subgraphs.reader import ParentReader
from graphprep.subgraphs.split_rows import SplitBatch, holds_nodes, split_batches, split_groups


def warn_of_left_out(manifest: Manifest) -> None:
    cut = {info.path for group in split_groups(manifest) for info in group}
    if names := [a.label() for a in manifest.arrays if a.role == "split" and a.path not in cut]:
        warn(f"these name nodes all over the parent, so they are left out: {', '.join(names)}")


def add_link_sources(parent: ParentReader, pieces: Sequence[Piece]) -> None:
    """Held-out links are not in the graph, and without their sources the cut ones would be lost."""

    def add(batch: SplitBatch, piece: Piece) -> None:
        owned = piece.owned.has(batch.ends[-1].nodes)
        for end in batch.ends[:-1]:
            piece.nodes.add(end.nodes[owned])

    for group in split_groups(parent.manifest):
        if is_link_split(group[0]):
            parent.deal(split_batches(parent, group), pieces, add)


def cut_splits(parent: ParentReader, pieces: Sequence[Piece], rule: Rule) -> None:
    for group in split_groups(parent.manifest):
        # One array at a time, to keep few files open.
        for info in group:
            with ExitStack() as files:
                takers = [(p, files.enter_context(_writer(parent, info, p))) for p in pieces]
                parent.deal(split_batches(parent, group), takers, partial(_take, parent, rule))
                for piece, writer in takers:
                    piece.arrays.append(described_as(info, writer.finish()))


def _writer(parent: ParentReader, info: ArrayInfo, piece: Piece) -> ArrayWriter:
    dtype = np.dtype(info.dtype)
    is_relation = is_link_split(info) and info.name == "relation"
    if holds_nodes(info) or is_relation:
        dtype = index_dtype(int(piece.new_ids.of(parent.node_offsets)[-1]))
    return ArrayWriter(piece.folder, info.key, dtype, info.shape[1:])


def _take(
    parent: ParentReader, rule: Rule, batch: SplitBatch, taker: tuple[Piece, ArrayWriter]
) -> None:
    piece, writer = taker
    kept = np.flatnonzero(piece.owned.has(batch.ends[-1].nodes))
    for end in batch.ends[:-1]:
        kept = kept[piece.nodes.has(end.nodes[kept])]
    if batch.edge_types is not None:
        kept = kept[rule.kept_types[batch.edge_types[kept]]]
    if not len(kept):
        return
    rows, offsets = batch.arrays[writer.key.name][kept], piece.new_ids.of(parent.node_offsets)
    for end in batch.ends:
        if end.array == writer.key.name:
            local = piece.new_ids.of(end.nodes[kept]) - offsets[end.node_types[kept]]
            rows.reshape(len(kept), -1)[:, end.column] = local
    writer.append(rows)
