"""Each piece's rows of the columns: one pass over a column serves all pieces."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import msgspec
import numpy as np
from numpy.typing import DTypeLike

from graphprep.runtime.chunks import spans
from graphprep.runtime.dtypes import Array
from graphprep.runtime.progress import Progress
from graphprep.store.arrays import ArrayWriter
from graphprep.store.csc import everything
from graphprep.store.manifest import (
    ORIGINAL_ID,
    PARENT_ID,
    PARENT_ROW,
    RELATION_FEATURES,
    ArrayInfo,
    ArrayKey,
)
from graphprep.subgraphs.id_set import IdSet, Ranks
from graphprep.subgraphs.parent import ParentReader, any_of
from graphprep.subgraphs.piece import CutRule, Piece


@dataclass(frozen=True)
class _TypeColumns:
    """The columns of one type. Its row i is `start + i` in each of `sets`."""

    # Of the generated column of the parent's IDs.
    key: ArrayKey
    columns: list[ArrayInfo]
    start: int
    stop: int
    sets: list[IdSet]

    @property
    def lacks_original_ids(self) -> bool:
        """The parent's are then its local IDs, which a piece loses unless it stores them."""
        return self.key.role == "node_data" and all(c.name != ORIGINAL_ID for c in self.columns)


def cut_columns(parent: ParentReader, pieces: Sequence[Piece], rule: CutRule) -> None:
    for table in _tables(parent, pieces, rule):
        for info in table.columns:
            key = msgspec.structs.replace(info.key, type=table.key.type)
            if info.encoding == "utf8":
                _cut_text(parent, pieces, table, info, key)
                continue
            _cut_numbers(parent, pieces, table, info, key)
            for name, part in parent.parts(info).items():
                _copy(parent, pieces, part, key.with_part(name))
        parent.deal([table], list(zip(pieces, table.sets, strict=True)), partial(_generate, parent))
    types = parent.manifest.edge_types
    mirrored = not rule.keeps_reverses and any(entry.reverse_of for entry in types)
    for info in parent.manifest.arrays:
        if info.role == "graph_data":
            # In a part, each reverse is a relation of its own.
            twice = mirrored and info.name == RELATION_FEATURES and not info.part
            _copy(parent, pieces, info, info.key, 2 if twice else 1)


def column_bytes(parent: ParentReader, pieces: Sequence[Piece], rule: CutRule) -> int:
    """About what `cut_columns` will write; texts are taken to be of their mean length."""
    tables, total = list(_tables(parent, pieces, rule)), 0
    for place, piece in enumerate(pieces):
        row_ranks = Ranks(piece.rows)
        for table in tables:
            ranks = piece.new_ids if table.sets[place] is piece.nodes else row_ranks
            first, last = ranks.of(np.array([table.start, table.stop])).tolist()
            whole = sum(info.nbytes for info in table.columns)
            generated = 4 + 8 * table.lacks_original_ids
            total += (last - first) * (generated + whole // max(table.stop - table.start, 1))
    return total


def described_as(original: ArrayInfo, written: ArrayInfo) -> ArrayInfo:
    """A mean over the parent's edges is no mean over a piece's, so `derived_over` goes."""
    new = {name: getattr(written, name) for name in ("type", "path", "dtype", "shape", "hashes")}
    return msgspec.structs.replace(original, **new, derived_over=None)


def _tables(parent: ParentReader, pieces: Sequence[Piece], rule: CutRule) -> Iterator[_TypeColumns]:
    columns: dict[tuple[str, str | None], list[ArrayInfo]] = {}
    generated = {"node_data": {PARENT_ID, *pieces[0].extras}, "edge_data": {PARENT_ROW}}
    for info in parent.manifest.arrays:
        if info.role in generated and not info.part and info.name not in generated[info.role]:
            columns.setdefault((info.role, info.type), []).append(info)
    for name in parent.dataset.node_types:
        key, own = ArrayKey(role="node_data", type=name, name=PARENT_ID), ("node_data", name)
        yield _TypeColumns(
            key, columns.get(own, []), *parent.types.span(name), [p.nodes for p in pieces]
        )
    for place, entry in enumerate(parent.manifest.edge_types):
        if "edge_ids" in parent.csc.arrays and rule.row_owners[place] == place:
            key = ArrayKey(role="edge_data", type=entry.name, name=PARENT_ROW)
            data = columns.get(("edge_data", entry.reverse_of or entry.name), [])
            start, stop = rule.row_offsets[place : place + 2].tolist()
            yield _TypeColumns(key, data, start, stop, [piece.rows for piece in pieces])


def _writers(
    files: ExitStack,
    pieces: Sequence[Piece],
    key: ArrayKey,
    dtype: DTypeLike,
    row_shape: tuple[int, ...] = (),
) -> list[ArrayWriter]:
    return [files.enter_context(ArrayWriter(p.folder, key, dtype, row_shape)) for p in pieces]


def _finish(pieces: Sequence[Piece], writers: Sequence[ArrayWriter], info: ArrayInfo) -> None:
    for piece, writer in zip(pieces, writers, strict=True):
        piece.arrays.append(described_as(info, writer.finish()))


def _cut_numbers(
    parent: ParentReader,
    pieces: Sequence[Piece],
    table: _TypeColumns,
    info: ArrayInfo,
    key: ArrayKey,
) -> None:
    def take(batch: tuple[int, Array], taker: tuple[IdSet, ArrayWriter]) -> None:
        (first, rows), (ids, writer) = batch, taker
        first += table.start
        writer.append(rows.take(ids.between(first, first + len(rows)) - first, axis=0))

    if info.shape[0] != table.stop - table.start:
        raise parent.damaged(info, "it has the wrong number of rows")
    with ExitStack() as files:
        writers = _writers(files, pieces, key, info.dtype, info.shape[1:])
        batches = parent.rows(info, any_of(table.sets, table.start), key.label())
        parent.deal(batches, list(zip(table.sets, writers, strict=True)), take)
        _finish(pieces, writers, info)


def _cut_text(
    parent: ParentReader,
    pieces: Sequence[Piece],
    table: _TypeColumns,
    info: ArrayInfo,
    key: ArrayKey,
) -> None:
    def take(
        batch: tuple[int, Array, Array], taker: tuple[IdSet, ArrayWriter, ArrayWriter]
    ) -> None:
        (first, offsets, data), (ids, texts, bounds) = batch, taker
        first += table.start
        rows = ids.between(first, first + len(offsets) - 1) - first
        lengths = offsets[rows + 1] - offsets[rows]
        ends = lengths.cumsum()
        bounds.append(texts.rows + ends)
        if len(offsets) > 2:
            shifts = (offsets[rows + 1] - ends).repeat(lengths)
            texts.append(data[shifts + np.arange(len(shifts))])
        elif len(rows):
            texts.append(data)  # A text that fills a batch is too long to index byte by byte.

    def batches() -> Iterator[tuple[int, Array, Array]]:
        total, wanted = table.stop - table.start, any_of(table.sets, table.start)
        for first, last in spans(0, total, parent.step):
            if wanted(first, last):
                yield from parent.text_chunks(info, first, last)
            parent.context.progress(Progress(key.label(), last, total, "rows"))

    with ExitStack() as files:
        texts = _writers(files, pieces, key, np.uint8)
        bounds = _writers(files, pieces, key.with_part("offsets"), np.int64)
        for writer in bounds:
            writer.append(np.zeros(1))
        parent.deal(batches(), list(zip(table.sets, texts, bounds, strict=True)), take)
        _finish(pieces, texts, info)
        _finish(pieces, bounds, parent.parts(info)["offsets"])


def _copy(
    parent: ParentReader, pieces: Sequence[Piece], info: ArrayInfo, key: ArrayKey, times: int = 1
) -> None:
    with ExitStack() as files:
        writers = _writers(files, pieces, key, info.dtype, info.shape[1:])
        for _ in range(times):
            batches = parent.rows(info, everything, key.label())
            parent.deal(batches, writers, lambda batch, writer: writer.append(batch[1]))
        _finish(pieces, writers, info)


def _generate(parent: ParentReader, table: _TypeColumns, taker: tuple[Piece, IdSet]) -> None:
    piece, ids = taker

    def write(name: str, dtype: DTypeLike, values: Callable[[Array], Array]) -> None:
        key = msgspec.structs.replace(table.key, name=name)
        with ArrayWriter(piece.folder, key, dtype) as writer:
            for batch in ids.batches(table.start, table.stop, parent.step):
                writer.append(values(batch))
            piece.arrays.append(writer.finish())

    of_nodes = table.key.role == "node_data"
    dtype = parent.csc.arrays["indices" if of_nodes else "edge_ids"].dtype
    write(table.key.name, dtype, lambda batch: batch - table.start)
    if table.lacks_original_ids:
        write(ORIGINAL_ID, np.int64, lambda batch: batch - table.start)
    for name, values in piece.extras.items() if of_nodes else ():
        write(name, np.int32, values)
