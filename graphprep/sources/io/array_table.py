"""Arrays in memory as tables. Only a chunk at a time is copied."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from graphprep.runtime.chunks import rows_in, spans
from graphprep.runtime.dtypes import Array
from graphprep.sources.io.table import HashedTable


class ArrayTable(HashedTable):
    def __init__(self, name: str, values: Any, meaning: object = None) -> None:
        """`values` is a NumPy array, or a scipy sparse matrix whose rows come out dense.

        `meaning` is whatever else tells two such tables apart. It enters the digest.
        """
        self._is_sparse = hasattr(values, "tocsr")
        self._values = values.tocsr() if self._is_sparse else values
        self.name, self.rows, self.row_shape = name, values.shape[0], values.shape[1:]
        self.dtype = values.dtype.newbyteorder("=")
        self.size = math.prod(values.shape) * values.dtype.itemsize
        self._digest_prefix = repr((self.dtype, self.row_shape, meaning)).encode()

    def _arrays(self, chunk_bytes: int) -> Iterator[Array]:
        step = rows_in(chunk_bytes, 8 * math.prod(self.row_shape))
        for start, stop in spans(0, self._values.shape[0], step):
            rows = self._values[start:stop]
            yield np.ascontiguousarray(rows.toarray() if self._is_sparse else rows, self.dtype)
