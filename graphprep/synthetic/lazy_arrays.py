"""Arrays that exist only as a repeatable stream of chunks, and the randomness behind them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from graphprep.runtime.chunks import rows_in, spans
from graphprep.runtime.dtypes import Array, DType

# Chunks draw from one stream in turn, so changing this changes every archive's bytes.
CHUNK_VALUES = 2**20
INT64: DType = np.dtype(np.int64)


@dataclass(frozen=True)
class LazyArray:
    """`rows` x `width` values. Every call of `chunks` yields the same 2-D blocks of rows."""

    rows: int
    width: int
    dtype: DType
    chunks: Callable[[], Iterator[Array]]
    # If given, the values stand for these names, and a pickle holds a list of them.
    names: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return self.rows * self.width

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


@dataclass(frozen=True)
class SeedTree:
    """A tree of independent random streams: narrowing one column changes no other."""

    root: int
    path: str = ""

    def __truediv__(self, name: str) -> "SeedTree":
        return SeedTree(self.root, f"{self.path}/{name}")

    def rng(self) -> Generator:
        return np.random.default_rng([self.root, *self.path.encode()])


def drawn(
    seed: SeedTree,
    rows: int,
    draw: Callable[[Generator, int, int], Array],
    *,
    width: int = 1,
    dtype: DType = INT64,
) -> LazyArray:
    """The table whose rows from `start` to `stop` are `draw(rng, start, stop)`."""

    def chunks() -> Iterator[Array]:
        rng = seed.rng()
        for start, stop in spans(0, rows, rows_in(CHUNK_VALUES, width)):
            yield draw(rng, start, stop).astype(dtype, copy=False).reshape(-1, width)

    return LazyArray(rows, width, dtype, chunks)


def constant(rows: int, value: int) -> LazyArray:
    return drawn(SeedTree(0), rows, lambda _, start, stop: np.full(stop - start, value))


def chained(*tables: LazyArray) -> LazyArray:
    rows, first = sum(table.rows for table in tables), tables[0]
    return LazyArray(
        rows, first.width, first.dtype, lambda: (c for t in tables for c in t.chunks())
    )


def beside(*tables: LazyArray) -> LazyArray:
    """Tables whose chunks have equal lengths, side by side."""

    def chunks() -> Iterator[Array]:
        return map(np.hstack, zip(*(table.chunks() for table in tables), strict=True))

    return LazyArray(tables[0].rows, sum(table.width for table in tables), tables[0].dtype, chunks)


def whole(table: LazyArray) -> Array:
    """The table in memory, 1-D if it has one column."""
    array: Array = np.concatenate([*table.chunks()])
    return array.ravel() if table.width == 1 else array


def scatter(ids: Array, count: int, seed: SeedTree) -> Array:
    """Apply a permutation of `range(count)` that sends neighbours far apart, and needs no table."""
    # The golden ratio spreads any run of IDs evenly; the cap keeps the product inside int64.
    stride = min(int(count * 0.6180339887), 2**62 // count)
    while math.gcd(stride, count) != 1:
        stride += 1
    scattered: Array = (ids * stride + int(seed.rng().integers(count))) % count
    return scattered
