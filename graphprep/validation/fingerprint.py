"""Order-free fingerprints: two collections are compared by the sums of their items' hashes.

Collections that differ by accident have equal sums with a chance of about 2**-64.
"""

from typing import Any

import numpy as np

from graphprep.runtime.dtypes import Array
from graphprep.runtime.jit import inline, kernel

_U: Any = np.uint64


@inline
def _mix(state: Any, value: int) -> Any:
    """SplitMix64's finaliser."""
    state = (state ^ _U(value)) + _U(0x9E3779B97F4A7C15)
    state = (state ^ (state >> _U(30))) * _U(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> _U(27))) * _U(0x94D049BB133111EB)
    return state ^ (state >> _U(31))


@kernel
def fingerprint(groups: Array, num_groups: int, first: Array, second: Array, third: Array) -> Array:
    """(num_groups,) uint64 sums over (n,) int64 triples. Groups must be in range. O(n)."""
    sums = np.zeros(num_groups, np.uint64)
    for at in range(len(groups)):
        sums[groups[at]] += _mix(_mix(_mix(_U(0), first[at]), second[at]), third[at])
    return sums


@kernel
def partition_of(records: Array, partitions: int) -> Array:
    """(n,) uint16 from the first two columns of (n, 2 or 3) records, evenly spread. O(n)."""
    numbers = np.empty(len(records), np.uint16)
    for at in range(len(records)):
        numbers[at] = _mix(_mix(_U(1), records[at, 0]), records[at, 1]) % _U(partitions)
    return numbers


@kernel
def keep_lowest(records: Array, table: Array, filled: Array) -> bool:
    """Insert (n, 2 or 3) records into a hash table keyed by their first two columns.

    A repeated key keeps its lowest last column. False if the table is full. O(n) expected.
    """
    slots, last = len(table), records.shape[1] - 1
    for at in range(len(records)):
        first, second = records[at, 0], records[at, 1]
        slot, probes = np.int64(_mix(_mix(_U(2), first), second) % _U(slots)), 0
        while filled[slot] and (table[slot, 0] != first or table[slot, 1] != second):
            slot, probes = np.int64(slot + 1 if slot + 1 < slots else 0), probes + 1
            if probes == slots:
                return False
        if not filled[slot] or records[at, last] < table[slot, last]:
            table[slot, 0], table[slot, 1], table[slot, last] = first, second, records[at, last]
            filled[slot] = True
    return True
