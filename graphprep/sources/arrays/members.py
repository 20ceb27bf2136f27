"""One array of a file, whether it is streamed, sparse or in memory."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from graphprep.runtime.budget import beyond_budget
from graphprep.runtime.dtypes import Array, DType
from graphprep.sources.arrays.sparse import CsrTables, DenseRows
from graphprep.sources.io.array_table import ArrayTable
from graphprep.sources.io.table import ChunkOptions, Table
from graphprep.sources.protocol import Request

# An array that is read whole is held beside its widened copies and the other such arrays.
_COPIES = 6


class NamedArray(ABC):
    name: str
    shape: tuple[int, ...]
    dtype: DType

    @abstractmethod
    def table(self, transposed: bool = False) -> Table: ...

    @abstractmethod
    def _whole(self, request: Request) -> Array: ...

    def load(self, request: Request) -> Array:
        size = math.prod(self.shape) * self.dtype.itemsize
        if size * _COPIES > request.budget.spare_bytes:
            raise beyond_budget(f"reading {self.name}", size * _COPIES, size * _COPIES)
        return self._whole(request)

    def csr(self, request: Request) -> CsrTables:
        return csr_tables(self.name, self.load(request))

    @property
    def is_square(self) -> bool:
        return len(self.shape) == 2 and self.shape[0] == self.shape[1]


class LoadedArray(NamedArray):
    def __init__(self, name: str, values: Array) -> None:
        self.name, self.shape, self.dtype, self._values = name, values.shape, values.dtype, values

    def table(self, transposed: bool = False) -> Table:
        return ArrayTable(self.name, self._values.T if transposed else self._values)

    def _whole(self, request: Request) -> Array:
        return self._values

    def load(self, request: Request) -> Array:
        return self._values


class SparseArray(NamedArray):
    def __init__(self, matrix: CsrTables) -> None:
        self.name, self.shape, self._matrix = matrix.name, matrix.shape, matrix
        self.dtype = np.dtype(matrix.data.dtype)

    def table(self, transposed: bool = False) -> Table:
        assert not transposed
        return DenseRows(self._matrix)

    def _whole(self, request: Request) -> Array:
        return np.concatenate([*decoded(request, self.table())])

    def csr(self, request: Request) -> CsrTables:
        return self._matrix


def csr_tables(name: str, values: Any) -> CsrTables:
    """`values` is a dense or sparse matrix in memory."""
    from scipy.sparse import csr_array

    if values.dtype == np.float16:
        values = values.astype(np.float32)
    matrix = csr_array(values)
    parts = (ArrayTable(name, part) for part in (matrix.data, matrix.indices, matrix.indptr))
    return CsrTables(name, matrix.shape, *parts)


def decoded(request: Request, table: Table) -> Iterator[Array]:
    options = ChunkOptions(request.budget.chunk_bytes, request.scratch)
    with table.blaming_damage(options):
        for chunk in table.chunks(options):
            yield chunk.decode()
