"""The running float32 sums of one block of targets."""

from collections.abc import Iterator

import numpy as np

from graphprep.build.derive import kernels, layout
from graphprep.runtime.chunks import rows_in
from graphprep.runtime.context import Context
from graphprep.runtime.dtypes import Array, DType
from graphprep.runtime.errors import InputError


class Sums:
    """`add` a block's rows and take its `means`, which leaves this ready for the next block."""

    def __init__(self, blocking: layout.Blocking, dtype: DType, label: str) -> None:
        self._dtype, self._label, self._run_length = dtype, label, layout.RUN_LENGTH
        rows, problem = blocking.block_rows, blocking.problem
        most_hubs = min(rows, problem.edges // self._run_length)
        self._sums = np.zeros((rows + most_hubs, problem.width), np.float32)
        self._counts = np.zeros(rows, np.int64)
        self._slots = np.zeros(rows, np.int32)
        self._hubs = 0

    def add(self, rows: Array, links: Array) -> None:
        self._hubs, overflowed = kernels.add_rows(
            _bits(rows), links, self._sums, self._counts, self._slots, self._hubs, self._run_length
        )
        self._refuse(overflowed)

    def means(self, targets: int, context: Context) -> Iterator[Array]:
        width = self._sums.shape[1]
        step = rows_in(context.budget.chunk_bytes, width * self._dtype.itemsize)

        def take(first: int) -> Array:
            means = np.empty((min(step, targets - first), width), self._dtype)
            state = self._sums, self._counts, self._slots, self._run_length
            self._refuse(kernels.take_means(first, *state, _bits(means)))
            return means

        yield from context.workers.map(take, range(0, targets, step))
        self._hubs = 0

    def _refuse(self, overflowed: bool) -> None:
        if overflowed:
            raise InputError(
                f"a sum of the rows of {self._label} is too large for float32",
                remedy="Scale the features down, or leave out --derive-features.",
            )


def _bits(rows: Array) -> Array:
    return rows.view(np.uint16) if rows.dtype == np.float16 else rows
