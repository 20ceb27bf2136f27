"""The loops that touch every edge.

A record is a row of an (n, width) int64 array: the key (see `KeyLayout`) and, with width 2, the
edge's rank. The rank is its source row, plus `GENERATED` for a reverse edge, or `ADDED` for a new
loop, so that among equal edges the one to keep has the lowest rank.
"""

import numpy as np

from graphprep.runtime.dtypes import Array
from graphprep.runtime.jit import kernel

GENERATED = 1 << 61
ADDED = 1 << 62

_DIGIT_BITS = 11


@kernel
def pack(
    edges: Array,
    first_row: int,
    routes: Array,
    layout: tuple[int, int, int],
    drop_loops: bool,
    buckets: Array,
    records: Array,
) -> int:
    """Turn an `EdgeList`'s chunk into records and their bucket numbers. Returns how many; O(n).

    `routes` (relations, 4) holds `Route`s. A reverse edge follows its forward edge, so records
    arrive in the order of their rows wherever the chunks do.
    """
    source_bits, type_bits, column_bits = layout
    column_shift, column_mask = source_bits + type_bits, (1 << column_bits) - 1
    mixed, ranked, count = edges.shape[1] == 4, records.shape[1] == 2, 0
    type_id, reverse_id, source_offset, destination_offset = routes[0]
    for at in range(len(edges)):
        rank = min(first_row + at, ADDED)
        if mixed:
            relation, rank = edges[at, 2], edges[at, 3]
            type_id, reverse_id = routes[relation, 0], routes[relation, 1]
            source_offset, destination_offset = routes[relation, 2], routes[relation, 3]
        source, destination = edges[at, 0] + source_offset, edges[at, 1] + destination_offset
        if drop_loops and source == destination:
            continue
        buckets[count] = destination >> column_bits
        records[count, 0] = (
            (destination & column_mask) << column_shift | type_id << source_bits | source
        )
        if ranked:
            records[count, 1] = rank
        count += 1
        if reverse_id >= 0:
            buckets[count] = source >> column_bits
            records[count, 0] = (
                (source & column_mask) << column_shift | reverse_id << source_bits | destination
            )
            if ranked:
                records[count, 1] = rank | GENERATED
            count += 1
    return count


@kernel
def append(
    buckets: Array, records: Array, pages: Array, owners: Array, used: int, cursors: Array
) -> tuple[int, int]:
    """Copy records to their buckets' pages until none is free. Returns (records, pages) used; O(n).

    `pages` is (P, a power of two, width). A bucket's cursor is the word to write next, and stands
    on a page boundary when the bucket needs a new page.
    """
    words, width = pages.reshape(-1), records.shape[1]
    page_words = pages.shape[1] * width
    for index in range(len(records)):
        bucket = buckets[index]
        at = cursors[bucket]
        if at & (page_words - 1) == 0:
            if used == len(pages):
                return index, used
            owners[used], at = bucket, used * page_words
            used += 1
        words[np.uint64(at)] = records[index, 0]
        if width == 2:
            words[np.uint64(at + 1)] = records[index, 1]
        cursors[bucket] = at + width
    return len(records), used


@kernel
def stable_sort(records: Array, spare: Array, word: int, bits: int) -> tuple[Array, Array]:
    """Radix sort of (n, 2) records by the low bits of one word. One pass for each 11 bits.

    Returns the two arrays, the sorted one first.
    """
    starts = np.empty(1 << _DIGIT_BITS, np.int64)
    for shift in range(0, bits, _DIGIT_BITS):
        mask = len(starts) - 1
        starts[:] = 0
        for index in range(len(records)):
            starts[records[index, word] >> shift & mask] += 1
        total = 0
        for digit in range(len(starts)):
            starts[digit], total = total, total + starts[digit]
        for index in range(len(records)):
            digit = records[index, word] >> shift & mask
            at = starts[digit]
            spare[at, 0], spare[at, 1] = records[index, 0], records[index, 1]
            starts[digit] = at + 1
        records, spare = spare, records
    return records, spare


@kernel
def repeats_ascend(records: Array) -> bool:
    """Whether equal keys of sorted (n, 2) records are in the order of their rows. O(n)."""
    for index in range(1, len(records)):
        repeated = records[index, 0] == records[index - 1, 0]
        if repeated and records[index, 1] & ~GENERATED < records[index - 1, 1] & ~GENERATED:
            return False
    return True


@kernel
def unpack(
    records: Array,
    first_column: int,
    layout: tuple[int, int, int],
    dedup: bool,
    single_loops: bool,
    indices: Array,
    types: Array,
    columns: Array,
) -> tuple[int, int]:
    """Split sorted records into stored arrays, merging repeats. Returns (edges, columns); O(n).

    `columns` (n, 2) gets each non-empty column and where it starts. `types` is empty where there
    is one type. Kept ranks are moved to the front of `records`.
    """
    source_bits, type_bits, _ = layout
    source_mask, type_mask = (1 << source_bits) - 1, (1 << type_bits) - 1
    ranked, typed = records.shape[1] == 2, len(types) > 0
    kept = num_columns = 0
    previous_key = previous_column = -1
    for index in range(len(records)):
        key = records[index, 0]
        source, column = key & source_mask, first_column + (key >> (source_bits + type_bits))
        if key == previous_key and (dedup or (single_loops and source == column)):
            if ranked:
                records[kept - 1, 1] = min(records[kept - 1, 1], records[index, 1])
            continue
        if column != previous_column:
            columns[num_columns, 0], columns[num_columns, 1] = column, kept
            num_columns += 1
        indices[kept] = source
        if typed:
            types[kept] = key >> source_bits & type_mask
        if ranked:
            records[kept, 1] = records[index, 1]
        kept += 1
        previous_key, previous_column = key, column
    return kept, num_columns
