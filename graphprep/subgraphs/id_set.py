"""Sets of nodes or of rows, at one bit for each that could be in them."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from graphprep.runtime.chunks import spans
from graphprep.runtime.dtypes import Array
from graphprep.subgraphs import kernels


class IdSet:
    """A subset of range(limit). Callers pass only IDs that are in range."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        # A word more than needed, so that `limit` itself has a rank.
        self.words = np.zeros(limit // 64 + 1, np.uint64)

    @staticmethod
    def bytes_for(limit: int) -> int:
        """The memory that a set takes. Its `Ranks` take as much again."""
        return (limit // 64 + 1) * 8

    def __bool__(self) -> bool:
        return bool(self.words.any())

    def copy(self) -> Self:
        twin = type(self)(self.limit)
        twin.words[:] = self.words
        return twin

    def fill(self) -> None:
        self.words[:] = 2**64 - 1
        self.words[-1] = 2 ** (self.limit % 64) - 1

    def add(self, ids: Array) -> None:
        kernels.add(self.words, _flat(ids))

    def has(self, ids: Array) -> Array:
        found = np.empty(len(ids), bool)
        kernels.has(self.words, _flat(ids), found)
        return found

    def between(self, start: int, stop: int) -> Array:
        """The members in [start, stop), ascending."""
        ids = np.empty(stop - start, np.int64)
        return ids[: kernels.between(self.words, start, stop, ids)]

    def may_have(self, start: int, stop: int) -> bool:
        """False only if no member is in [start, stop)."""
        return bool(self.words[start // 64 : (stop + 63) // 64].any())

    def batches(self, start: int, stop: int, step: int) -> Iterator[Array]:
        for span in spans(start, stop, step):
            if len(ids := self.between(*span)):
                yield ids


class Ranks:
    """The new numbers of a finished set's members: for any ID, how many members are below it."""

    def __init__(self, ids: IdSet) -> None:
        self._words, self._counts = ids.words, np.empty(len(ids.words), np.int64)
        kernels.count_before(self._words, self._counts)

    def of(self, ids: Array) -> Array:
        ranks = np.empty(len(ids), np.int64)
        kernels.rank(self._words, self._counts, _flat(ids), ranks)
        return ranks


def _flat(ids: Array) -> Array:
    """All callers pass the same array layout, so that each kernel is compiled once."""
    return np.ascontiguousarray(ids, np.int64)
