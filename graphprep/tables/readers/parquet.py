"""Parquet, a few pages at a time however large its row groups are."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from graphprep.recipe.table_specs import ReadOptions
from graphprep.runtime.errors import InputError
from graphprep.runtime.sizes import KIB
from graphprep.runtime.wording import counted
from graphprep.tables.arrow import Records, Values
from graphprep.tables.readers.rows import (
    SAMPLE_ROWS,
    FileFormat,
    RowBatch,
    Rows,
    numbered_from,
    require_width,
)
from graphprep.tables.readers.shards import first_bytes, reading

_SAMPLE_BYTES = 2**22


class ParquetRows(Rows):
    names: Sequence[str]

    def __init__(self, files: Sequence[Path]) -> None:
        super().__init__(files)
        # Spark writes a file for each empty partition too.
        for path in files:
            with reading(path), _open(path) as file:
                schema = file.schema_arrow
                self.names = schema.names
                require_width(len(self.names), path)
                rows = min(_SAMPLE_BYTES // _row_bytes(file) + 1, SAMPLE_ROWS)
                if (first := next(file.iter_batches(rows, use_threads=False), None)) is not None:
                    break
        else:
            raise InputError("it has no rows", file=self.name)
        if len(set(self.names)) < len(self.names):
            raise InputError("two of its columns have one name", file=path)
        self.sample = [_plain(column) for column in first.columns]
        self._sampled_row_bytes = sum(column.nbytes for column in self.sample) // len(first)
        index = (schema.pandas_metadata or {}).get("index_columns", ())
        for at, name in enumerate(self.names):
            if [name] == index:
                self.index_column = at
        self.description = f"Parquet, {counted(self.width, 'column')}"

    def batches(self, wanted: Sequence[int], chunk_bytes: int) -> Iterator[Callable[[], RowBatch]]:
        names = {position: self.names[position] for position in wanted}
        for path in self.files:
            with reading(path), _open(path) as file:
                if set(file.schema_arrow.names) != set(self.names):
                    raise self.other_columns(path)
                # Dictionary pages make long strings look short in the file's own figures.
                step = 2 * chunk_bytes // max(_row_bytes(file), self._sampled_row_bytes) + 1
                first, size = 0, path.stat().st_size
                for records in file.iter_batches(step, columns=names.values(), use_threads=False):
                    done = size * (first + len(records)) // file.metadata.num_rows
                    yield partial(self._decode, records, names, path, first, done)
                    first += len(records)

    def _decode(
        self, records: Records, names: dict[int, str], path: Path, first: int, done: int
    ) -> RowBatch:
        columns = {position: _plain(records[name]) for position, name in names.items()}
        for position, values in columns.items():
            # Times become bare integers, so all shards must count in one unit.
            expected = self.sample[position].type
            if pa.types.is_temporal(values.type) and values.type != expected:
                label = self.label(position)
                cause = f"{label} is {values.type}, and {expected} in {self.files[0]}"
                raise InputError(cause, file=path)
        return RowBatch(columns, path, numbered_from(first), done)


def _open(path: Path) -> Any:
    from pyarrow import parquet  # It is slow to import, and text does without it.

    return parquet.ParquetFile(
        path, buffer_size=64 * KIB, pre_buffer=False, page_checksum_verification=True
    )


def _row_bytes(file: Any) -> int:
    """About what a row of the first group takes in memory."""
    if not file.num_row_groups:
        return 1
    group = file.metadata.row_group(0)
    values = sum(group.column(at).num_values for at in range(group.num_columns))
    return int(group.total_byte_size + 8 * values) // max(int(group.num_rows), 1) + 1


def _plain(values: Values) -> Values:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    is_text = pa.types.is_large_string(values.type) or pa.types.is_string_view(values.type)
    return values.cast(pa.string()) if is_text or pa.types.is_null(values.type) else values


def _is_parquet(path: Path, _: ReadOptions) -> bool:
    """A text file may begin with a word such as PAR1A."""
    start = first_bytes(path, 6)
    return start.startswith(b"PAR1") and not start[4:].isalnum()


FORMAT = FileFormat("Parquet", _is_parquet, lambda files, *_: ParquetRows(files))
