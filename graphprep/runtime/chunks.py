"""Cutting rows into chunks of bounded size."""

from collections.abc import Iterator

import numpy as np

from graphprep.runtime.dtypes import Array


def rows_in(chunk_bytes: int, row_bytes: int) -> int:
    """How many rows make a chunk. A row that is larger than a chunk makes one by itself."""
    return max(chunk_bytes // max(row_bytes, 1), 1)


def spans(start: int, stop: int, step: int) -> Iterator[tuple[int, int]]:
    """The (start, stop) of consecutive chunks of at most `step` rows."""
    return ((first, min(first + step, stop)) for first in range(start, stop, step))


def grouped(numbers: Array) -> Iterator[tuple[int, Array]]:
    """Each small number that occurs, in ascending order, with the ascending places that hold it."""
    counts = np.bincount(numbers)
    # NumPy sorts narrow integers by radix.
    order = np.argsort(numbers.astype(np.min_scalar_type(len(counts))), kind="stable")
    ends = counts.cumsum()
    for number in np.flatnonzero(counts).tolist():
        yield number, order[ends[number] - counts[number] : ends[number]]
