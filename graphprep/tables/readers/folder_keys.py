"""Columns that Spark, Hive and pyarrow keep in the names of folders, as in `year=2024/`."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from graphprep.runtime.errors import warn
from graphprep.tables.arrow import Values, null_where_empty, texts, to_arrow
from graphprep.tables.readers.literals import folded
from graphprep.tables.readers.rows import RowBatch, Rows
from graphprep.tables.readers.shards import Shards

# By key, a value for each file; empty where it has none.
FolderKeys = Mapping[str, Sequence[str]]
_NULL = "__HIVE_DEFAULT_PARTITION__"
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
# The bytes assumed for a short row. Keys are copied into every row, so long keys shrink a batch.
_ROW_BYTES = 8


def table_folder(file: Path) -> Path:
    """Where a shard would lie without its folders of keys."""
    return next(folder for folder in file.parents if "=" not in folder.name[1:])


def folder_keys(files: Sequence[Path]) -> FolderKeys:
    """Only folders below the one that was named count, so a table can be moved."""
    named = files.folders if isinstance(files, Shards) else []
    shared = len(Path(os.path.commonpath([*named, *(path.parent for path in files)])).parts)
    keys: dict[str, list[str]] = {}
    for number, path in enumerate(files):
        for folder in path.parts[shared:-1]:
            key, equals, value = folder.partition("=")
            if key and equals:
                values = keys.setdefault(_unescaped(key), [""] * len(files))
                values[number] = "" if value == _NULL else _unescaped(value)
    return keys


def _unescaped(name: str) -> str:
    return unquote(os.fsencode(name))


def with_keys(rows: Rows, keys: FolderKeys) -> Rows:
    if keys and not rows.names:
        left_out = f"the folders' keys ({', '.join(keys)}) are left out"
        warn(f"{rows.name}: {left_out}, because its columns have no names")
        return rows
    own = set(map(folded, rows.names or ()))
    absent = {key: values for key, values in keys.items() if folded(key) not in own}
    return _KeyedRows(rows, absent) if absent else rows


class _KeyedRows(Rows):
    """The keys follow the files' own columns."""

    def __init__(self, rows: Rows, keys: FolderKeys) -> None:
        super().__init__(rows.files)
        self._rows, self._numbers = rows, {path: at for at, path in enumerate(rows.files)}
        typed = texts if rows.decimal else _typed
        self._keys = dict(enumerate(map(typed, keys.values()), rows.width))
        self._key_bytes = sum(max(len(v.encode()) for v in values) for values in keys.values())
        self.names = [*(rows.names or ()), *keys]
        self.sample = [*rows.sample, *(values.unique() for values in self._keys.values())]
        self.decimal, self.grouped = rows.decimal, rows.grouped
        self.index_column, self.is_bipartite = rows.index_column, rows.is_bipartite
        self.is_undirected, self.stated_ids = rows.is_undirected, rows.stated_ids
        self.listed_nodes = rows.listed_nodes
        self.description = f"{rows.description}, and {', '.join(keys)} from the folders' names"

    def batches(self, wanted: Sequence[int], chunk_bytes: int) -> Iterator[Callable[[], RowBatch]]:
        keys = [at for at in wanted if at in self._keys]
        own = [at for at in wanted if at not in self._keys] or [0]
        step = chunk_bytes * _ROW_BYTES // (_ROW_BYTES + self._key_bytes) + 1
        return (partial(self._decode, read, keys) for read in self._rows.batches(own, step))

    def float_spelling(self, column: int) -> str | None:
        return None if column in self._keys else self._rows.float_spelling(column)

    def check_whole(self) -> None:
        self._rows.check_whole()

    def _decode(self, read: Callable[[], RowBatch], keys: Sequence[int]) -> RowBatch:
        batch = read()
        file = to_arrow(np.full(len(batch), self._numbers[batch.file], np.int32))
        added = {at: self._keys[at].take(file) for at in keys}
        return replace(batch, columns={**batch.columns, **added})


def _typed(values: Sequence[str]) -> Values:
    """Beside typed columns, a key holds integers if all its values are plainly so."""
    words = null_where_empty(texts(values))
    return words.cast(pa.int64()) if all(map(_INTEGER.fullmatch, filter(None, values))) else words
