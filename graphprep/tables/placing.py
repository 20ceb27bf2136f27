"""Staged values, moved to the rows that they will have and divided among types."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from graphprep.runtime.chunks import spans
from graphprep.runtime.dtypes import Array
from graphprep.sources.io.table import RowBuffer
from graphprep.tables.arrow import Records, Values, dtype_of, items, to_arrow, to_numpy
from graphprep.tables.spool import Spool, SpoolFolder

# For each row of a table: where it goes among the rows of all groups, or -1 for nowhere.
Places = Spool | range


@dataclass(frozen=True)
class PlacedValues:
    """The values of one group: rows `start` to `stop` of a spool."""

    spool: Spool
    start: int
    stop: int
    # The group's number of rows, which may be more than there are values.
    rows: int
    # The `key` of the group's first row; None where there are no keys, and no row is left out.
    first_key: int | None = None
    column: str = "value"
    # The Arrow type to read it as.
    cast: str | None = None

    def read(self) -> Iterator[tuple[Array, Values]]:
        """Ascending rows of the group, and their values."""
        done = 0
        for records in self.spool.read(self.start, self.stop):
            values = records[self.column].cast(self.cast) if self.cast else records[self.column]
            if self.first_key is None:
                yield np.arange(done, done + len(records)), values
            else:
                yield to_numpy(records["key"]) - self.first_key, values
            done += len(records)


def place_arrays(places: Places, step: int = 2**16) -> Iterator[Array]:
    if isinstance(places, Spool):
        return (nodes.reshape(-1) for nodes in places.column("nodes"))
    return (np.arange(*span) for span in spans(places.start, places.stop, step))


def as_range(places: Places) -> Places:
    """The range that `places` lists, if it lists one."""
    if isinstance(places, range):
        return places
    first = done = 0
    for nodes in place_arrays(places):
        first = first if done else int(nodes[0])
        if first < 0 or (nodes != np.arange(first + done, first + done + len(nodes))).any():
            return places
        done += len(nodes)
    places.delete()
    return range(first, first + done)


def filled_group(places: Places, offsets: Array) -> int | None:
    """The group whose rows are exactly `places`, in order, if there is one."""
    for group, (start, stop) in enumerate(pairwise(offsets.tolist())):
        if start < stop and places == range(start, stop):
            return group
    return None


def place(
    pieces: Sequence[tuple[Places, Spool]], offsets: Array, scratch: SpoolFolder
) -> dict[int, PlacedValues]:
    """The values of each group that gets any. Where several go to one row, the first is kept."""
    sizes, (places, values) = np.diff(offsets).tolist(), pieces[0]
    if len(pieces) == 1 and (group := filled_group(places, offsets)) is not None:
        return {group: PlacedValues(values, 0, sizes[group], sizes[group])}
    result, counts = scratch.spool(), np.zeros(len(sizes), np.int64)
    for records, is_first in sorted_marking_firsts(_keyed(pieces, scratch), scratch):
        kept = records if is_first.all() else records.filter(to_arrow(is_first))
        counts += np.diff(np.searchsorted(to_numpy(kept["key"]), offsets))
        result.extend(kept)
    return {
        group: PlacedValues(result, start, stop, sizes[group], int(offsets[group]))
        for group, (start, stop) in enumerate(pairwise([0, *counts.cumsum().tolist()]))
        if start < stop
    }


def sorted_marking_firsts(keyed: Spool, scratch: SpoolFolder) -> Iterator[tuple[Records, Array]]:
    """With each batch, which of its rows are the first with their key."""
    last = None
    for records in scratch.sorted(keyed):
        keys = to_numpy(records["key"])
        yield records, np.append(keys[0] != last, keys[1:] != keys[:-1])
        last = keys[-1]


def _keyed(pieces: Sequence[tuple[Places, Spool]], scratch: SpoolFolder) -> Spool:
    keyed, common = scratch.spool(), _common_type([values for _, values in pieces])
    for places, values in pieces:
        targets = RowBuffer(place_arrays(places))
        for records in values.read():
            keys = targets.take(len(records))
            # The cast may round a large integer, as parsing it among floats would have.
            column = records["value"].cast(common, safe=False)
            if (nowhere := keys < 0).any():
                keys, column = keys[~nowhere], column.filter(to_arrow(~nowhere))
            keyed.append(key=keys, value=column)
        values.delete()
    return keyed


def _common_type(spools: Sequence[Spool]) -> pa.DataType:
    """The type that holds all values. A batch in which every value is missing is ignored."""
    columns = (records["value"] for spool in spools for records in spool.read())
    types = {(items(c).null_count < len(items(c)), c.type) for c in columns}
    telling = {type for has_values, type in types if has_values} or {type for _, type in types}
    if len(telling) <= 1:
        return next(iter(telling), pa.null())
    dtypes = (dtype_of(getattr(type, "value_type", type)) for type in telling)
    common = pa.from_numpy_dtype(np.result_type(*dtypes))
    example = telling.pop()
    return pa.list_(common, example.list_size) if pa.types.is_fixed_size_list(example) else common
