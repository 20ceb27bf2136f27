"""One pass over a table: its IDs are numbered, and all that is kept of it goes to spools."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphprep.runtime.budget import Budget
from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import LimitError
from graphprep.runtime.progress import OnProgress, Progress
from graphprep.runtime.workers import Workers
from graphprep.tables.arrow import Values, narrowed
from graphprep.tables.fields import Field
from graphprep.tables.ids.numbering import Numbering
from graphprep.tables.ids.numbering_audit import id_hashes
from graphprep.tables.names import DictionaryEncoded, Vocabulary
from graphprep.tables.readers.cells import ids_of, words_of
from graphprep.tables.readers.rows import RowBatch, Rows
from graphprep.tables.spool import Spool, SpoolFolder

# pyarrow's parser holds several times a block of short fields.
_LARGEST_CHUNK = 2**21


@dataclass(frozen=True)
class IdColumn:
    """A column of IDs. Their node type is stated, in a column, or else not known."""

    column: int
    type: str | None = None
    type_column: int | None = None


@dataclass(frozen=True)
class NameColumn:
    column: int
    names: Vocabulary
    may_be_empty: bool = False


@dataclass
class StagedRows:
    name: str
    rows: int = 0
    # (rows, ends) as `nodes`: provisional numbers, then global IDs. A range stands for itself.
    nodes: Spool | range = range(0)
    # Codes as `value`, by what they name: "relation" or "split".
    codes: dict[str, Spool] = field(default_factory=dict)
    # As `value`.
    values: dict[Field, Spool] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    # Rows with an ID that names no node.
    dangling: int = 0
    last_id: str = ""
    # For an audit: (rows, ends) as `hash`, of the IDs themselves.
    hashes: Spool | None = None


@dataclass(frozen=True, eq=False)
class _Decoded:
    rows: int
    bytes_read: tuple[Any, int]
    skipped: Counter[str]
    ids: Any
    names: Sequence[DictionaryEncoded]
    values: Sequence[Values]
    last_id: str = ""
    hashes: Array | None = None


@dataclass(frozen=True)
class Stager:
    numbering: Numbering
    scratch: SpoolFolder
    budget: Budget
    progress: OnProgress
    audit: bool

    def stage(
        self,
        rows: Rows,
        ends: Sequence[IdColumn],
        names: Mapping[str, NameColumn],
        fields: Sequence[Field],
    ) -> StagedRows:
        wanted = {end.column for end in ends} | {name.column for name in names.values()}
        wanted |= {end.type_column for end in ends if end.type_column is not None}
        wanted |= {column for kept in fields for column in kept.columns}
        spool = self.scratch.spool
        staged = StagedRows(
            rows.name, codes={n: spool() for n in names}, values={f: spool() for f in fields}
        )
        nodes = spool()

        def decode(read: Callable[[], RowBatch]) -> _Decoded:
            return self._decode(rows, read(), ends, names, fields)

        def job() -> None:
            sizes, done = {path: path.stat().st_size for path in rows.files}, dict[Any, int]()
            total, step = sum(sizes.values()), f"read {rows.files[0].name}"
            chunk_bytes = min(self.budget.chunk_bytes, _LARGEST_CHUNK)
            for decoded in workers.map(decode, rows.batches(sorted(wanted or {0}), chunk_bytes)):
                self._keep(decoded, staged, nodes, names)
                done.update([decoded.bytes_read])
                self.progress(Progress(step, sum(done.values()), total, "bytes"))
            rows.check_whole()
            self.progress(Progress(step, total, total, "bytes"))

        try:
            with Workers(self.budget.threads) as workers:
                workers.run([job])
        except LimitError as error:
            error.file = error.file or rows.name
            raise
        staged.nodes = nodes
        return staged

    def _decode(
        self,
        rows: Rows,
        batch: RowBatch,
        ends: Sequence[IdColumn],
        names: Mapping[str, NameColumn],
        fields: Sequence[Field],
    ) -> _Decoded:
        facts = (len(batch), (batch.file, batch.bytes_read), batch.skipped)
        if not len(batch):
            return _Decoded(*facts, None, (), ())
        types = [
            end.type
            if end.type_column is None
            else DictionaryEncoded.of(ids_of(rows, batch, end.type_column, "type"))
            for end in ends
        ]
        ids = (
            self.numbering.prepare(rows, batch, [end.column for end in ends], types)
            if ends
            else None
        )
        coded = [
            DictionaryEncoded.of(
                words_of(rows, batch, n.column)
                if n.may_be_empty
                else ids_of(rows, batch, n.column, what)
            )
            for what, n in names.items()
        ]
        values = [kept.decode(rows, batch) for kept in fields]
        last_id = str(batch.columns[ends[0].column][-1]) if ends else ""
        hashes = [id_hashes(ids_of(rows, batch, end.column)) for end in ends if self.audit]
        return _Decoded(
            *facts, ids, coded, values, last_id, np.column_stack(hashes) if hashes else None
        )

    def _keep(
        self, decoded: _Decoded, staged: StagedRows, nodes: Spool, names: Mapping[str, NameColumn]
    ) -> None:
        staged.skipped += decoded.skipped
        if not decoded.rows:
            return
        staged.rows, staged.last_id = staged.rows + decoded.rows, decoded.last_id
        if decoded.ids is not None:
            nodes.append(nodes=narrowed(self.numbering.add(decoded.ids)))
        if decoded.hashes is not None:
            staged.hashes = staged.hashes or self.scratch.spool()
            staged.hashes.append(hash=decoded.hashes)
        for (what, name), coded in zip(names.items(), decoded.names, strict=True):
            staged.codes[what].append(value=narrowed(name.names.codes(coded)))
        for spool, values in zip(staged.values.values(), decoded.values, strict=True):
            spool.append(value=values)
