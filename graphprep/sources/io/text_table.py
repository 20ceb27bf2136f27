"""csv.gz files that hold words: names of types, and ogbg-code2's labels."""

import csv
import io
from collections.abc import Iterator
from functools import partial

import numpy as np
import xxhash

from graphprep.runtime.errors import InputError, LimitError
from graphprep.sources.io.csv_table import gunzip
from graphprep.sources.io.table import MAX_ROW_BYTES, Chunk, ChunkOptions, Hashing, Table
from graphprep.sources.io.tree import File

MAX_NAMES = 2**17
# What a short string costs as a Python object.
_BYTES_PER_STRING = 64
# How much longer a table of words is than its gzip file, about.
_GZIP_RATIO = 3


class TextTable(Table):
    """One string a row, in chunks of dtype object. `null` and `NA` are words like any other."""

    def __init__(self, file: File) -> None:
        self._file, self.name, self.size = file, file.name, file.size * _GZIP_RATIO
        self.dtype, self.row_shape = np.dtype(object), ()

    def _chunks(self, options: ChunkOptions) -> Iterator[Chunk]:
        texts: list[str] = []
        first = size = 0
        digest = xxhash.xxh3_128()
        with Hashing(gunzip(self._file), digest.update) as stream:
            for row in _rows(stream, self.name):
                if len(row) != 1:
                    raise self.error(first + len(texts), f"expected one field, not {len(row)}")
                texts += row
                size += len(row[0]) + _BYTES_PER_STRING
                if size >= options.chunk_bytes:
                    yield Chunk.of(first, np.array(texts, object))
                    texts, first, size = [], first + len(texts), 0
            self.digest = digest.hexdigest()
        if texts:
            yield Chunk.of(first, np.array(texts, object))


def read_text_rows(file: File) -> list[list[str]]:
    """A small table of names, such as the list of relations."""
    rows: list[list[str]] = []
    with gunzip(file) as stream:
        for row in _rows(stream, file.name):
            if len(rows) == MAX_NAMES:
                raise LimitError(f"the limit is {MAX_NAMES:,} rows", file=file.name)
            if any(row):
                rows.append([field.strip() for field in row])
    return rows


def _rows(stream: io.RawIOBase, name: str) -> Iterator[list[str]]:
    with io.TextIOWrapper(io.BufferedReader(stream), "utf-8-sig", newline="") as text:
        reader = csv.reader(iter(partial(text.readline, MAX_ROW_BYTES), ""))
        try:
            yield from filter(None, reader)
        except (UnicodeDecodeError, csv.Error) as error:
            place = f"after line {reader.line_num:,}"
            raise InputError(f"not a UTF-8 table: {error}", file=name, place=place) from error
