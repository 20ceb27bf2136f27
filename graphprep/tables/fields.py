"""A column that a recipe keeps of a table, and how its cells are decoded."""

from dataclasses import dataclass

import pyarrow as pa

from graphprep.recipe.table_specs import ColumnKind
from graphprep.tables.arrow import Values
from graphprep.tables.readers.cells import lists_of, numbers_of, refuse_leading_zero, words_of
from graphprep.tables.readers.rows import RowBatch, Rows


@dataclass(frozen=True)
class Field:
    name: str
    kind: ColumnKind
    row_shape: tuple[int, ...] = ()
    columns: tuple[int, ...] = ()
    dtype: str | None = None
    vocabulary: tuple[str, ...] | None = None
    # Numbers that were parsed from text have no dtype of their own, so graphprep chooses one.
    from_text: bool = False
    # The kind was guessed from the first rows, and the recipe does not state it.
    is_guessed: bool = False

    @property
    def is_words(self) -> bool:
        return self.kind in ("text", "category")

    def describe(self, rows: Rows) -> str:
        first, last = (rows.label(self.columns[at]) for at in (0, -1))
        holds = {"number": "numbers", "text": "text", "category": "classes"}.get(self.kind)
        if self.row_shape:
            holds = f"{self.row_shape[0]:,} numbers a row"
        return f"{self.name} ({holds}) in {first if first == last else f'{first} to {last}'}"

    def decode(self, rows: Rows, batch: RowBatch) -> Values:
        if self.is_words:
            return words_of(rows, batch, self.columns[0])
        if self.kind == "list":
            flat = lists_of(rows, batch, self.columns[0], self.row_shape[0])
        else:
            if self.is_guessed and rows.decimal:
                refuse_leading_zero(rows, batch, self.columns[0])
            flat = numbers_of(rows, batch, self.columns)
        if not self.row_shape:
            return flat
        return pa.FixedSizeListArray.from_arrays(flat, self.row_shape[0])
