"""Each piece's halo and edges: one pass over the graph for each hop serves all pieces.

A piece's new IDs are known only after the last hop, so its edges wait in a scratch file under the
parent's IDs.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from graphprep.dtypes import Array, DType, index_dtype
from graphprep.sources.table import Chunk, Reading, Table
from graphprep.store.arrays import as_bytes
from graphprep.subgraphs.cut_splits import add_link_sources
from graphprep.subgraphs.id_set import IdSet, Ranks
from graphprep.subgraphs.piece import Piece, Rule
from graphprep.subgraphs.reader import EdgeBatch, ParentReader, any_of


def cut_edges(parent: ParentReader, pieces: Sequence[Piece], rule: Rule) -> None:
    """Completes each piece's `nodes`, `rows` and `edge_counts`."""
    # The nodes of one depth, whose edges are the next to be cut.
    layers = [piece.owned.copy() if rule.halo else piece.owned for piece in pieces]
    inner = [IdSet(parent.num_nodes) for _ in pieces] if rule.halo else []
    take = partial(_take, rule, *_record(parent, rule))
    for hop in range(rule.halo or 1):
        step = f"cut edges, hop {hop + 1}" if hop else "cut edges"
        with ExitStack() as stack:
            files = [stack.enter_context(_staged_path(parent, p).open("ab")) for p in pieces]
            takers = list(zip(pieces, layers, files, strict=True))
            parent.deal(parent.edges(any_of(layers), step), takers, take)
        if rule.halo and not hop:
            add_link_sources(parent, pieces)
        for piece, layer, done in zip(pieces, layers, inner, strict=False):
            done.words |= layer.words
            np.bitwise_xor(piece.nodes.words, done.words, out=layer.words)
        if not any(layers):
            return


class PieceEdges(Table):
    """A piece's edges under its own IDs, as an `EdgeList` of all edge types has them."""

    def __init__(self, parent: ParentReader, piece: Piece, rule: Rule) -> None:
        self._parent, self._piece = parent, piece
        self._dtype, self._width = _record(parent, rule)
        self.path = _staged_path(parent, piece)
        self.name, self.rows, self.row_shape = str(self.path), int(piece.edge_counts.sum()), (2,)
        self.size, self.digest = self.path.stat().st_size, piece.record.fingerprint
        self.dtype = np.dtype(parent.graph["indices"].source_dtype or np.int64)
        self._counted_by = "the cut"
        self._first_nodes = piece.new_ids.of(parent.node_offsets)[parent.ends]
        self._new_rows = Ranks(piece.rows)
        bounds = self._new_rows.of(rule.row_offsets)
        self._first_rows = bounds[rule.row_owners]
        # Of each edge type's data; 0 without edge IDs.
        self.data_rows = np.diff(bounds)[rule.row_owners]

    def _chunks(self, reading: Reading) -> Iterator[Chunk]:
        first, step = 0, max(reading.chunk_bytes // 16, 1) * self._width * self._dtype.itemsize
        with self.path.open("rb") as file:
            while data := file.read(step):
                records = np.frombuffer(data, self._dtype).reshape(-1, self._width)
                yield Chunk(first, len(records), partial(self._renumber, records))
                first += len(records)

    def _renumber(self, records: Array) -> Array:
        edges, types = records.astype(np.int64), records[:, 2] if self._width > 2 else 0
        for side in (0, 1):
            edges[:, side] = self._piece.new_ids.of(edges[:, side]) - self._first_nodes[types, side]
        if "edge_ids" in self._parent.graph:
            edges[:, 3] = self._new_rows.of(edges[:, 3]) - self._first_rows[types]
        return edges


def _record(parent: ParentReader, rule: Rule) -> tuple[DType, int]:
    """The dtype and width of (source, destination), or of those with the type and the row."""
    bare = not {"type_per_edge", "edge_ids"} & parent.graph.keys()
    return index_dtype(max(parent.num_nodes, int(rule.row_offsets[-1]))), 2 if bare else 4


def _staged_path(parent: ParentReader, piece: Piece) -> Path:
    return parent.scanner.scratch / f"edges-{piece.record.part.index if piece.record.part else 0}"


def _take(
    rule: Rule, dtype: DType, width: int, batch: EdgeBatch, taker: tuple[Piece, IdSet, BinaryIO]
) -> None:
    piece, layer, file = taker
    allowed = None if rule.halo else piece.nodes
    places, destinations = batch.edges_into(layer, allowed, rule.kept_types)
    if not len(places):
        return
    records, sources = np.zeros((len(places), width), dtype), batch.sources[places]
    records[:, 0], records[:, 1] = sources, destinations
    if rule.halo:
        piece.nodes.add(sources)
    if width == 2:
        piece.edge_counts += len(places)
    else:
        records[:, 2] = types = batch.types[places]
        piece.edge_counts += np.bincount(types, minlength=len(piece.edge_counts))
        if batch.rows is not None:
            records[:, 3] = rows = batch.rows[places] + rule.row_offsets[rule.row_owners][types]
            piece.rows.add(rows)
    file.write(as_bytes(records))
