"""A source's splits, with their IDs checked as they are read."""

from collections.abc import Mapping

from graphprep.runtime.errors import InputError
from graphprep.sources.checked_ids import Ids
from graphprep.sources.io.table import Table
from graphprep.sources.source import Column, Split
from graphprep.store.manifest import ArrayKey
from graphprep.store.split_keys import IdCounts

SPLIT_NAMES = ("train", "valid", "test")


def checked_splits(
    tables: Mapping[ArrayKey, Table], counts: IdCounts
) -> tuple[dict[ArrayKey, Split], dict[ArrayKey, Column]]:
    """The arrays of IDs, checked as they are read, and the other arrays of the splits."""
    splits, columns = {}, {}
    for key, table in tables.items():
        try:
            ranges = counts.ranges(key)
        except KeyError as error:
            raise InputError(f"the dataset has no type {error}", file=table.name) from None
        if not ranges:
            columns[key] = Column(table, is_label=True)
        elif key.name == "seeds" and len(ranges) == 1:
            if table.row_shape not in ((), (1,)):
                cause = f"expected one ID in a row, not shape {table.row_shape}"
                raise InputError(cause, file=table.name)
            splits[key] = Split(Ids(table, ranges))
        else:
            splits[key] = Split(Ids(table, ranges), table.row_shape)
    return splits, columns
