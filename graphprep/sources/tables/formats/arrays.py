"""Edges in NumPy arrays and in scipy's sparse matrices."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from graphprep.dtypes import Array
from graphprep.errors import InputError
from graphprep.sources.ids import whole_numbers
from graphprep.sources.npy_table import NpyTable
from graphprep.sources.table import Cursor, Reading
from graphprep.sources.tables.arrow import to_arrow
from graphprep.sources.tables.formats.files import reading
from graphprep.sources.tables.formats.rows import SAMPLE_ROWS, Batch, Rows, numbered_from
from graphprep.sources.tree import File, file_on_disk, zip_members

_WIDEST_EDGE_ROW = 4
MATRIX_NAMES = ("row", "column", "weight")


class ArrayRows(Rows):
    """(E, 2) or (2, E), perhaps with more values for each edge. A mask lists its true rows."""

    def __init__(self, files: Sequence[Path], edges_in: str | None) -> None:
        super().__init__(files)
        self._arrays = [_edge_array(path) for path in files]
        shapes = [(table.rows or 0, *table.row_shape) for table in map(NpyTable, self._arrays)]
        telling = max(shapes, key=sum)
        self._transposed = len(telling) == 2 and (edges_in or _axis(telling, files[0])) == "columns"
        tables = [NpyTable(array, transposed=self._transposed) for array in self._arrays]
        for path, table in zip(files, tables, strict=True):
            if len(table.row_shape) > 1:
                raise InputError("expected an array of one or two dimensions", file=path)
            if table.row_shape != tables[0].row_shape:
                raise self.other_columns(path)
        chunks = (chunk for table in tables for chunk in table.chunks(Reading(2**16)))
        if (first := next(chunks, None)) is None:
            raise InputError("it has no rows", file=self.name)
        self._is_mask = tables[0].dtype == bool and not tables[0].row_shape
        rows = first.decode()[:SAMPLE_ROWS]
        self.sample = [to_arrow(column) for column in rows.reshape(len(rows), -1).T]
        along = "column" if self._transposed else "row"
        self.description = f"{tables[0].dtype} array of shape {shapes[0]}"
        self.description += f", read by {along}" * bool(tables[0].row_shape)

    def batches(self, wanted: Sequence[int], chunk_bytes: int) -> Iterator[Callable[[], Batch]]:
        for path, array in zip(self.files, self._arrays, strict=True):
            table, size = NpyTable(array, transposed=self._transposed), path.stat().st_size
            for chunk in table.chunks(Reading(chunk_bytes)):
                done = size * (chunk.first_row + chunk.rows) // (table.rows or 1)
                columns = chunk.decode().reshape(chunk.rows, -1).T
                if self._is_mask:
                    columns = chunk.first_row + np.flatnonzero(columns)[None]
                yield partial(_batch, columns, wanted, path, chunk.first_row, done)


def _edge_array(path: Path) -> File:
    if path.suffix.lower() != ".npz":
        return file_on_disk(path)
    members = zip_members(path)
    if len(members) == 1:
        return next(iter(members.values()))
    raise InputError(
        f"it is no scipy sparse matrix, and holds several arrays: {', '.join(members)}",
        file=path,
        remedy="Unzip it, and name the .npy of the edges.",
    )


def _axis(shape: tuple[int, ...], path: Path) -> str:
    rows, width = shape
    if (rows == 2) != (width == 2):
        return "rows" if width == 2 else "columns"
    if min(shape) <= _WIDEST_EDGE_ROW < max(shape):
        return "rows" if width < rows else "columns"
    raise InputError(
        f"an array of shape {shape} could hold an edge in each row or in each column",
        file=path,
        remedy="Say which with --edges-in rows or --edges-in columns. "
        "An adjacency matrix must be sparse, as scipy.sparse.save_npz writes it.",
    )


def _batch(
    columns: Sequence[Array] | Array, wanted: Sequence[int], path: Path, first: int, done: int
) -> Batch:
    return Batch({at: to_arrow(columns[at]) for at in wanted}, path, numbered_from(first), done)


class SparseRows(Rows):
    """What `scipy.sparse.save_npz` writes, read without loading it."""

    def __init__(self, path: Path) -> None:
        super().__init__([path])
        self._members: Mapping[str, File] = zip_members(path)
        with reading(path), np.load(path) as arrays:
            self._format = arrays["format"].astype(str).item()
            shape = arrays["shape"].tolist()
        if self._format not in ("csr", "csc", "coo") or len(shape) != 2:
            raise InputError(
                f"it holds a {self._format} matrix of shape {shape}",
                file=path,
                remedy="Save it with two dimensions as CSR, CSC or COO.",
            )
        self.shape, self.names = (shape[0], shape[1]), MATRIX_NAMES
        if (first := next(self._entries(2**13), None)) is None:
            raise InputError("it has no entries", file=path)
        self.sample = [to_arrow(column) for column in first]
        self.description = f"scipy {self._format.upper()} matrix of shape {self.shape}"

    def batches(self, wanted: Sequence[int], chunk_bytes: int) -> Iterator[Callable[[], Batch]]:
        first, total, path = 0, self._table("data").rows or 1, self.files[0]
        for columns in self._entries(chunk_bytes):
            done = path.stat().st_size * (first + len(columns[0])) // total
            yield partial(_batch, columns, wanted, path, first, done)
            first += len(columns[0])

    def _table(self, name: str) -> NpyTable:
        if f"{name}.npy" not in self._members:
            raise InputError(f"the matrix has no array {name}", file=self.name)
        return NpyTable(self._members[f"{name}.npy"])

    def _entries(self, chunk_bytes: int) -> Iterator[Sequence[Array]]:
        how, data = Reading(chunk_bytes // 2), self._table("data")
        is_coo = self._format == "coo"
        minor = self._table("col" if is_coo else "indices")
        minor.expect_rows(data.rows or 0, data.name)
        beside = [Cursor(minor, how), Cursor(data, how)]
        majors: Iterator[Array]
        if is_coo:
            (rows := self._table("row")).expect_rows(data.rows or 0, data.name)
            majors = (chunk.decode() for chunk in rows.chunks(how))
        else:
            majors = _expanded(self._table("indptr"), data.rows or 0, how)
        for major in majors:
            others, values = (cursor.take(len(major)) for cursor in beside)
            yield (others, major, values) if self._format == "csc" else (major, others, values)
        for cursor in beside:
            cursor.finish()


def _expanded(indptr: NpyTable, entries: int, how: Reading) -> Iterator[Array]:
    """For each entry, the row (or column) that it lies in."""
    done, step = 0, max(how.chunk_bytes // 8, 1)
    for chunk in indptr.chunks(how):
        ends = whole_numbers(chunk.decode(), indptr, chunk.first_row)
        if (np.diff(ends, prepend=done) < 0).any() or ends[-1] > entries:
            break
        for start in range(done, int(ends[-1]), step):
            places = np.arange(start, min(start + step, ends[-1]))
            yield np.searchsorted(ends, places, "right") + (chunk.first_row - 1)
        done = int(ends[-1])
    if done != entries:
        raise InputError(f"it does not ascend to the {entries:,} entries", file=indptr.name)
