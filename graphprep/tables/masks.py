"""Columns of booleans, one for each split, turned into the split of each row."""

from collections.abc import Sequence

import numpy as np

from graphprep.runtime.errors import InputError
from graphprep.tables.arrow import items, narrowed, to_numpy
from graphprep.tables.fields import Field
from graphprep.tables.readers.rows import Rows
from graphprep.tables.spool import Spool


def mask_field(positions: Sequence[int]) -> Field:
    """The masks are staged as one matrix of numbers."""
    return Field("split masks", "number", (len(positions),), tuple(positions))


def write_splits(
    rows: Rows, field: Field, masks: Spool, codes: Sequence[int], splits: Spool
) -> None:
    """`codes` has the split of each mask, and then that of a row which no mask marks."""
    for records in masks.read():
        values = items(records["value"])
        marks = np.where(to_numpy(values.is_valid()), to_numpy(values), 0)
        marks = marks.reshape(len(records), -1)
        if (wrong := (marks != 0) & (marks != 1)).any():
            row, mask = np.argwhere(wrong)[0]
            cause = f"the mask {rows.label(field.columns[mask])} holds {marks[row, mask]}"
            place = f"row {splits.rows + row + 1:,}"
            raise InputError(cause, file=rows.name, place=place, remedy="A mask holds 0 and 1.")
        if (shared := marks.sum(axis=1) > 1).any():
            row = int(shared.argmax())
            first, second, *_ = (rows.label(field.columns[at]) for at in marks[row].nonzero()[0])
            raise InputError(
                f"it is marked in both {first} and {second}, so one split leaks into the other",
                file=rows.name,
                place=f"row {splits.rows + row + 1:,}",
                remedy=f"Mend the masks, or leave one out with --ignore {second}.",
            )
        chosen = np.where(marks.any(axis=1), marks.argmax(axis=1), -1)
        splits.append(value=narrowed(np.array(codes)[chosen]))
