"""A recipe's table with its files opened: which columns are which, and what is kept."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import pyarrow as pa

from graphprep.errors import InputError
from graphprep.sources.npy_table import NpyTable
from graphprep.sources.table import Reading
from graphprep.sources.tables import words
from graphprep.sources.tables.fields import Field, field_of
from graphprep.sources.tables.formats.detect import open_rows
from graphprep.sources.tables.formats.rows import Rows
from graphprep.sources.tables.locate import TableFiles
from graphprep.sources.tables.spool import Scratch, Spool
from graphprep.sources.tree import file_on_disk
from graphprep.table_recipe import Ref, TableSpec

T = TypeVar("T", bound=TableSpec)


@dataclass(frozen=True)
class Opened(Generic[T]):
    spec: T
    # None for a node table that is only a count, or arrays.
    rows: Rows | None
    fields: Sequence[Field]
    # The columns that are .npy files of their own.
    arrays: dict[Field, NpyTable]

    def position(self, ref: Ref | None) -> int | None:
        return None if ref is None or self.rows is None else self.rows.position(ref)

    def require_rows(self, count: int, counted_by: str) -> None:
        for table in self.arrays.values():
            if table.rows != count:
                cause = f"it has {table.rows:,} rows, but {counted_by} has {count:,}"
                raise InputError(
                    cause, file=table.name, remedy="It needs one for each row, in order."
                )


def open_table(spec: T, files: TableFiles) -> Opened[T]:
    rows = open_rows(files.of(spec.files), spec, spec.named_columns()) if spec.files else None
    fields, arrays = [], {}
    for name, column in spec.column_specs.items():
        if column.file:
            path, *others = files.of(column.file)
            if others or column.kind not in (None, "number") or column.vocabulary:
                raise InputError(f"the `file` of {name} must be one .npy of numbers", file=path)
            table = NpyTable(file_on_disk(path))
            if 0 in table.row_shape:
                raise InputError("its rows are empty", file=path)
            arrays[Field(name, "number", table.row_shape, dtype=column.dtype)] = table
        elif rows:
            fields.append(field_of(name, column, rows))
    return Opened(spec, rows, fields, arrays)


def spooled(table: NpyTable, scratch: Scratch) -> Spool:
    spool = scratch.spool()
    for chunk in table.chunks(Reading(2**20, scratch.folder)):
        spool.append(value=chunk.decode())
    return spool


def has_values(rows: Rows, column: int) -> bool:
    """A spreadsheet may leave empty columns beside the table, and pandas an unnamed index."""
    if rows.names:
        return bool(rows.names[column]) and not rows.names[column].startswith(
            ("Unnamed: ", "__index")
        )
    sample = rows.sample[column]
    return not pa.types.is_string(sample.type) or any(sample.to_pylist())


def named(rows: Rows, known: Collection[str], taken: Collection[int | None] = ()) -> list[int]:
    """The columns whose names have one of these words."""
    names = enumerate(rows.names or ())
    return [at for at, name in names if at not in taken and set(words.tokens(name)) & set(known)]


def end_columns(
    rows: Rows, src: int | None, dst: int | None, taken: Collection[int | None]
) -> tuple[int, int]:
    """Those not given are the ones that the header names so, or else the first that are free."""
    free = [at for at in range(rows.width) if at not in {src, dst, *taken} and has_values(rows, at)]
    sources, targets = (
        [at for at in named(rows, known) if at in free and not _describes(rows, at)]
        for known in (words.SOURCES, words.TARGETS)
    )
    is_named = (
        (src is not None or sources) and (dst is not None or targets) and sources[:1] != targets[:1]
    )
    if is_named:
        free = [*sources[: src is None], *targets[: dst is None]]
    if len(free) < (src, dst).count(None):
        raise InputError(
            f"edges need a source and a destination, but it is read as {rows.description}",
            file=rows.name,
            remedy="If its columns are separated in another way, pass --separator.",
        )
    src = free.pop(0) if src is None else src
    dst = free.pop(0) if dst is None else dst
    if src == dst:
        raise InputError(
            f"{rows.label(src)} is both the source and the destination", file=rows.name
        )
    return src, dst


def _describes(rows: Rows, column: int) -> bool:
    """As `source_type` and `start_date` do, which are not the ends themselves."""
    ends = words.SOURCES | words.TARGETS
    found = words.tokens(rows.names[column]) if rows.names else []
    about = {"type", "label", "date", "time", "year", "port", "weight", "timestamp", "ts", "at"}
    return bool(about.intersection(found)) or not ends.intersection((found[0], found[-1]))
