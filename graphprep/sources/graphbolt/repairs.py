"""Opening the arrays that the metadata names, and noting what is wrong with them."""

from dataclasses import dataclass, field

import numpy as np

from graphprep.runtime.dtypes import DType
from graphprep.runtime.errors import warn
from graphprep.sources.graphbolt.forms import Form
from graphprep.sources.graphbolt.metadata import ArrayEntry
from graphprep.sources.graphbolt.saved_tensors import open_saved
from graphprep.sources.io.npy_table import NpyTable
from graphprep.sources.io.table import Table
from graphprep.sources.protocol import Request
from graphprep.store.arrays import DATA_OFFSET


@dataclass
class ArrayOpener:
    request: Request
    form: Form
    # One line for each repair, and for each choice that the user should know of.
    notes: list[str] = field(default_factory=list)
    # What DGL's sampler demands of seeds and of node_type_offset; None in the raw form.
    indices_dtype: DType | None = None

    def open(self, data: ArrayEntry) -> Table:
        file = self.form[data.path]
        if data.format == "numpy":
            return NpyTable(file)
        saved = open_saved(file, self.request.progress)
        return saved.table(file.name, saved.value)

    def open_feature(self, data: ArrayEntry) -> Table:
        table = self.open(data)
        if data.format == "numpy":
            assert table.dtype is not None
            values = (table.rows or 0) * int(np.prod(table.row_shape))
            if (start := table.size - values * table.dtype.itemsize) % DATA_OFFSET:
                self.notes.append(f"{data.path}: unaligned, with data at byte {start}; realigned")
        return table

    def note_dtype(self, name: str, table: Table, wanted: DType, *, nodes: bool = False) -> None:
        """`nodes` marks node IDs, which must have the dtype of `indices`."""
        indices = self.indices_dtype if nodes else None
        if indices is not None and table.dtype != indices:
            self.notes.append(f"{name}: {table.dtype}, but indices is {indices}; now both {wanted}")
        elif table.dtype != wanted:
            self.notes.append(f"{name}: {table.dtype}; now {wanted}")

    def report(self) -> None:
        if lines := "".join(f"\n  {note}" for note in dict.fromkeys(self.notes)):
            warn(f"{self.form.file.name}: repairs and notes:{lines}")
