"""A hash table that numbers strings in order of first appearance.

Entries lie end to end in one arena: a word of (number, length, type), then the bytes. A slot holds
an entry's place and 24 bits of its hash, so a look-up costs two cache misses, both prefetched.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from graphprep.runtime.dtypes import Array
from graphprep.runtime.jit import inline, kernel, prefetch
from graphprep.sources.io.bit_ops import byte_at, multiply_high, word_at
from graphprep.tables.arrow import Values, text_buffers

# An entry has 15 bits for its type, 17 for its length and 32 for its number.
TYPE_BITS = 15
MISSED = -1
_PLACE_BITS, _TAG_MASK = 40, 2**24 - 1
_AHEAD = 12
_FULLEST = 0.7
u64 = np.uint64


@dataclass(frozen=True, eq=False)
class Keys:
    """One or two columns of IDs, one after the other. They are numbered row by row."""

    ids: Values
    # For each ID: its node type as int16, and its hash.
    types: Array
    hashes: Array
    columns: int

    @classmethod
    def of(cls, ids: Values, types: Array, typed: bool, columns: int = 1) -> "Keys":
        """Unless `typed`, equal IDs are one node whatever types they are given."""
        hashes, types = np.empty(len(ids), u64), np.require(types, np.int16, ["C", "W"])
        _hash_all(*text_buffers(ids), types, int(typed), hashes)
        return cls(ids, types, hashes, columns)

    def indices(self, places: Array) -> Array:
        """From places in row order to those in `ids`."""
        rows, columns = np.divmod(places, self.columns)
        indices: Array = columns * (len(self.ids) // self.columns) + rows
        return indices


def id_hashes(ids: Values, salt: int = 0) -> Array:
    return Keys.of(ids, np.full(len(ids), salt), typed=True).hashes.view(np.int64)


class HashTable:
    def __init__(self, memory: int, typed: bool) -> None:
        self.count = 0
        # A full table stays full: an ID that was turned away must never be let in later.
        self._full = False
        self._memory, self._typed, self._used = memory, typed, 1
        # Pages that are never filled are never touched.
        self._arena = np.empty(memory // 8 + 1, u64)
        self._slots = np.zeros(16, u64)

    def number(self, keys: Keys) -> tuple[Array, Array]:
        """Each ID's number, or MISSED, in row order; and the places of those that were new."""
        offsets, data = text_buffers(keys.ids)
        self._make_room(len(keys.ids), int(offsets[-1] - offsets[0]))
        numbers, new = np.empty((2, len(keys.ids)), np.int64)
        before = self.count
        self.count, self._used = _look_up(
            offsets, data, keys.types, keys.hashes, keys.columns - 1, int(self._typed),
            self._slots, self._arena, self.count, self._used, not self._full, numbers, new,
        )  # fmt: skip
        return numbers, new[: self.count - before]

    def _make_room(self, keys: int, text_bytes: int) -> None:
        needed = int((self.count + keys) / _FULLEST) + 1
        room = self._memory // 8 - (self._used + 2 * keys + text_bytes // 8 + 1)
        self._full |= max(needed, len(self._slots)) > room or self.count + keys >= 2**32
        if needed > len(self._slots) and not self._full:
            # The slots get at most the share of memory that they need if entries keep their size.
            share = self._memory // 8 * needed // (self._memory // 8 - room + needed)
            size = max(needed, min(3 * needed, share))
            del self._slots
            self._slots = np.zeros(size, u64)
            _refill(self._arena, self._used, self._slots)


@inline
def _word(address: int, length: int, at: int) -> Any:
    """Bytes `at` to `at + 8` of a string, filled with zeros. Nothing outside it is read."""
    if at + 8 <= length:
        return word_at(address + at)
    if length >= 8:
        return word_at(address + length - 8) >> u64(8 * (at + 8 - length))
    word = u64(0)
    for byte in range(length):
        word |= u64(byte_at(address + byte)) << u64(8 * byte)
    return word


@inline
def _hash(address: Any, length: Any, type: Any) -> Any:
    state = (u64(length) << u64(TYPE_BITS) | u64(type)) * u64(0x9E3779B97F4A7C15)
    for at in range(0, length, 8):
        state = (state ^ _word(address, length, at)) * u64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> u64(32))) * u64(0x94D049BB133111EB)
        state ^= state >> u64(29)
    return state


@inline
def _home(size: int, hash: Any) -> Any:
    return np.int64(multiply_high(hash, u64(size)))


@inline
def _candidate(slots: Any, size: int, slot: int, hash: Any) -> Any:
    """The next slot that is free or has this hash's tag.

    `slots` is an address, because numba would count references to an array on every call.
    """
    while True:
        slot = slot if slot < size else 0
        held = word_at(slots + 8 * slot)
        if held == 0 or held >> u64(_PLACE_BITS) == hash & u64(_TAG_MASK):
            return slot
        slot += 1


@inline
def _place(held: Any) -> Any:
    return np.int64(held & u64(2**_PLACE_BITS - 1))


@inline
def _number(header: Any) -> Any:
    return np.int64(header >> u64(32))


@kernel
def _hash_all(offsets: Array, data: Array, types: Array, typed: int, hashes: Array) -> None:
    """offsets: (K + 1,). types, hashes: (K,). Costs O(bytes)."""
    start = np.int64(data.ctypes.data)
    for key in range(len(hashes)):
        hashes[key] = _hash(
            start + offsets[key], offsets[key + 1] - offsets[key], types[key] * typed
        )


@kernel
def _look_up(
    offsets: Array, data: Array, types: Array, hashes: Array, shift: int, typed: int,
    slots: Array, arena: Array, count: int, used: int, adding: bool, numbers: Array, new: Array,
) -> tuple[int, int]:  # fmt: skip
    """Returns the new `count` and `used`. The K keys are in 2^shift columns. Costs O(bytes)."""
    start, total, first = np.int64(data.ctypes.data), len(hashes), count
    table, size, rows = np.int64(slots.ctypes.data), len(slots), total >> shift
    for place in range(total):
        far, near = place + 2 * _AHEAD, place + _AHEAD
        if far < total:
            prefetch(slots, _home(size, hashes[(far & shift) * rows + (far >> shift)]))
        if near < total:
            hash = hashes[(near & shift) * rows + (near >> shift)]
            entry = _place(slots[_candidate(table, size, _home(size, hash), hash)])
            prefetch(arena, entry)
            prefetch(arena, entry + 2)
        key = (place & shift) * rows + (place >> shift)
        address, length, hash = start + offsets[key], offsets[key + 1] - offsets[key], hashes[key]
        kind = u64(length) << u64(TYPE_BITS) | u64(types[key] * typed)
        slot, number = _candidate(table, size, _home(size, hash), hash), MISSED
        while slots[slot]:
            entry = _place(slots[slot])
            same, at = arena[entry] & u64(2**32 - 1) == kind, 0
            while same and at < length:
                same = arena[entry + 1 + (at >> 3)] == _word(address, length, at)
                at += 8
            if same:
                number = _number(arena[entry])
                break
            slot = _candidate(table, size, slot + 1, hash)
        if number == MISSED and adding:
            slots[slot] = (hash & u64(_TAG_MASK)) << u64(_PLACE_BITS) | u64(used)
            arena[used] = u64(count) << u64(32) | kind
            for at in range(0, length, 8):
                arena[used + 1 + (at >> 3)] = _word(address, length, at)
            new[count - first], number = place, count
            count, used = count + 1, used + 1 + (length + 7 >> 3)
        numbers[place] = number
    return count, used


@kernel
def _refill(arena: Array, used: int, slots: Array) -> None:
    """Put every entry into `slots`, which are zeros. Costs O(used)."""
    start, size, entry = np.int64(arena.ctypes.data), len(slots), 1
    entries, hashes = np.empty(_AHEAD, np.int64), np.empty(_AHEAD, u64)
    while entry < used:
        waiting = 0
        while entry < used and waiting < _AHEAD:
            kind: Any = np.int64(arena[entry] & u64(2**32 - 1))
            length = kind >> TYPE_BITS
            entries[waiting] = entry
            hashes[waiting] = _hash(start + 8 * (entry + 1), length, kind & 2**TYPE_BITS - 1)
            prefetch(slots, _home(size, hashes[waiting]))
            waiting, entry = waiting + 1, entry + 1 + (length + 7 >> 3)
        for at in range(waiting):
            slot = _home(size, hashes[at])
            while slots[slot]:
                slot = slot + 1 if slot + 1 < size else 0
            slots[slot] = (hashes[at] & u64(_TAG_MASK)) << u64(_PLACE_BITS) | u64(entries[at])
