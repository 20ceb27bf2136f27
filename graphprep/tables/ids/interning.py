"""A provisional number for each distinct ID, however many there are.

IDs are numbered by one hash table until it is full. Those that it then turns away go to disk, are
partitioned by hash, and are numbered one partition at a time.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import LimitError
from graphprep.runtime.sizes import MIB
from graphprep.sources.io.table import RowBuffer
from graphprep.tables.arrow import narrowed, to_arrow, to_numpy
from graphprep.tables.ids.hash_table import MISSED, HashTable, Keys
from graphprep.tables.spool import Spool, SpoolFolder

# Beside its share of the budget, a partition's table always has room for one segment's worst case.
_SEGMENT_ROOM = 8 * MIB
_ODD = np.uint64(0xD6E8FEB86659FD93)


class Interner:
    def __init__(self, scratch: SpoolFolder, typed: bool) -> None:
        self._scratch, self._typed = scratch, typed
        self._table = HashTable(scratch.memory, typed)
        self._missed = scratch.spool()
        # Row n has the `id` and `type` with the number n, and how many IDs were `seen` before it.
        self.distinct = scratch.spool()
        self.seen = 0

    def add(self, keys: Keys) -> Array:
        """Numbers in row order, of which `filled` settles those that are MISSED."""
        numbers, new = self._table.number(keys)
        self._record(self.distinct, keys, new, self.seen + new)
        if numbers.min(initial=0) == MISSED:
            missed = np.flatnonzero(numbers == MISSED)
            # Hashes are mixed again, or a partition's IDs would all want the same few slots.
            hashes = (keys.hashes[keys.indices(missed)] * _ODD).view(np.int64)
            self._record(self._missed, keys, missed, self.seen + missed, key=hashes)
        self.seen += len(numbers)
        return numbers

    @property
    def spilled(self) -> bool:
        return bool(self._missed.rows)

    def filled(self, spools: Sequence[Spool]) -> list[Spool]:
        """`spools` hold all that `add` gave, in order, as `nodes`. Call it once, at the end."""
        del self._table
        if not self.spilled:
            return list(spools)
        answers = RowBuffer(self._late_numbers())
        complete = []
        for spool in spools:
            complete.append(self._scratch.spool())
            for numbers in spool.column("nodes"):
                missed = numbers == MISSED
                numbers[missed] = answers.take(int(missed.sum()))
                complete[-1].append(nodes=narrowed(numbers))
            spool.delete()
        return complete

    def _late_numbers(self) -> Iterator[Array]:
        answers = self._scratch.spool()
        for part in self._scratch.key_ranges(self._missed):
            table = HashTable(self._scratch.memory + _SEGMENT_ROOM, self._typed)
            first = self.distinct.rows
            for records in part.read():
                keys = Keys.of(records["id"], to_numpy(records["type"]), self._typed)
                numbers, new = table.number(keys)
                if numbers.min() == MISSED:
                    raise LimitError("too many IDs have one hash", remedy="Raise --memory.")
                self._record(self.distinct, keys, new, to_numpy(records["seen"])[new])
                answers.append(key=records["seen"], number=numbers + first)
            del table
        for records in self._scratch.sorted(answers):
            yield to_numpy(records["number"])

    @staticmethod
    def _record(spool: Spool, keys: Keys, places: Array, seen: Array, **more: Array) -> None:
        if len(places):
            indices = keys.indices(places)
            ids = keys.ids.take(to_arrow(indices))
            spool.append(id=ids, type=keys.types[indices], seen=seen, **more)
