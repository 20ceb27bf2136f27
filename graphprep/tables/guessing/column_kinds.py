"""Whether a column holds numbers, lists or text, where the recipe does not say."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from graphprep.recipe.table_specs import LABEL, ColumnKind, ColumnSpec
from graphprep.runtime.errors import InputError
from graphprep.tables.arrow import Values
from graphprep.tables.fields import Field
from graphprep.tables.readers.cells import as_lists, holds_numbers, is_list, list_width
from graphprep.tables.readers.literals import is_missing, is_number
from graphprep.tables.readers.notation import SPACED_NUMBER, Notation
from graphprep.tables.readers.rows import Rows
from graphprep.tables.readers.times import finest_unit, time_unit

# Longer integers may not fit in 64 bits, and are more often codes than amounts.
_MOST_DIGITS = 19


def field_of(name: str, spec: ColumnSpec, rows: Rows) -> Field:
    columns = _positions(name, spec, rows)
    is_matrix = spec.first is not None or isinstance(spec.source, tuple)
    kind = spec.kind or _guessed_kind(name, spec, rows, columns[0], is_matrix)
    if is_matrix and kind != "number":
        cause = f"{name} is several columns, so it cannot be of kind {kind}"
        raise InputError(cause, file=rows.name)
    row_shape: tuple[int, ...] = (len(columns),) if is_matrix else ()
    if kind == "list":
        if (width := list_width(rows.sample[columns[0]])) is None:
            label = rows.label(columns[0])
            cause = f"the first rows of {label} hold no list to tell the length of {name}"
            raise InputError(cause, file=rows.name)
        row_shape = (width,)
    from_text = any(pa.types.is_string(rows.sample[column].type) for column in columns)
    guessed = not (spec.kind or spec.dtype or is_matrix)
    kept = Field(name, kind, row_shape, columns, spec.dtype, spec.vocabulary, from_text, guessed)
    if kind != "number":
        return kept
    units = [time_unit(rows.sample[column].type) for column in columns]
    unit = finest_unit(units) if all(units) else None
    return replace(kept, unit=unit, has_times=any(units), notation=_notation(rows, columns))


def _notation(rows: Rows, columns: Sequence[int]) -> Notation:
    """One number with two marks shows what the marks of the whole column mean."""
    notation = Notation(rows.decimal or ".", rows.grouped)
    samples = [rows.sample[at] for at in columns if pa.types.is_string(rows.sample[at].type)]
    if not samples:
        return notation
    cells = pa.concat_arrays(samples)
    priced = cells.filter(pc.match_substring_regex(cells, r"\p{Sc}"))
    if len(priced):
        sign = next((c for c in priced[0].as_py() if unicodedata.category(c) == "Sc"), None)
        notation = replace(notation, currency=sign)
    plain = notation.without_currency(cells)
    if pc.match_substring_regex(plain, SPACED_NUMBER).true_count:
        decimal = _mark_after_spaces(plain.drop_null().to_pylist())
        return replace(notation, spaced=True, decimal=decimal or notation.decimal)
    if pc.match_substring_regex(plain, notation.plainly_grouped_number).true_count:
        return replace(notation, grouped=True)
    return notation


def _mark_after_spaces(cells: Sequence[str]) -> str | None:
    """The comma of `1 200,5`. Without such a fraction, digits in groups may be phone numbers."""
    matches = filter(None, (re.match(SPACED_NUMBER, cell) for cell in cells))
    return next((match[1] for match in matches if match[1]), None)


def _guessed_kind(name: str, spec: ColumnSpec, rows: Rows, at: int, is_matrix: bool) -> ColumnKind:
    if spec.vocabulary:
        return "category"
    found = "number" if is_matrix else kind_of(rows, at)
    if found == "list":
        return "list"
    if found == "number" or spec.dtype or (found == "mostly numbers" and name != LABEL):
        return "number"
    return "category" if name == LABEL else "text"


def _positions(name: str, spec: ColumnSpec, rows: Rows) -> tuple[int, ...]:
    if spec.first is not None and spec.last is not None:
        if not (columns := range(rows.position(spec.first), rows.position(spec.last) + 1)):
            raise InputError(f"the last column of {name} comes before its first", file=rows.name)
        return tuple(columns)
    return tuple(map(rows.position, spec.sources))


def kind_of(
    rows: Rows, column: int
) -> Literal["number", "mostly numbers", "list", "text", "empty", "other"]:
    """What a column holds, judged by its first rows."""
    sample = rows.sample[column]
    if is_list(sample):
        return "list" if _are_lists_of_numbers(sample) else "other"
    if not pa.types.is_string(sample.type):
        return "number" if holds_numbers(sample.type) else "other"
    if rows.decimal is None:
        return "text"
    cells = {cell for cell in sample.unique().to_pylist() if cell}
    present = [cell for cell in cells if not is_missing(cell)]
    if not present:
        return "text" if cells else "empty"
    if _mark_after_spaces(present):
        present = ["".join(c.split()) if re.match(SPACED_NUMBER, c) else c for c in present]
    if any(map(_is_code, present)):
        return "text"
    numbers = sum(map(is_number, present))
    if numbers == len(present) or {cell.lower() for cell in present} <= {"true", "false"}:
        return "number"
    if not numbers and _are_lists_of_numbers(sample):
        return "list"
    return "mostly numbers" if 2 * numbers > len(present) else "text"


def _is_code(cell: str) -> bool:
    """Whether it only looks like a number: a postcode, an IP address or digits in groups."""
    if re.fullmatch(r"\+?0\d+|\d+(\.\d+){3}|\d{1,3}( 0\d\d)+", cell):
        return True
    return cell.isdecimal() and (len(cell) > _MOST_DIGITS or int(cell) >= 2**63)


def _are_lists_of_numbers(sample: Values) -> bool:
    lists = as_lists(sample).drop_null()
    flat, lengths = lists.flatten(), set(lists.value_lengths().to_pylist()) - {0}
    if len(lengths) != 1 and not pa.types.is_fixed_size_list(lists.type):
        return False
    if pa.types.is_string(flat.type):
        return all(is_number(c) or is_missing(c) for c in flat[:1000].to_pylist() if c is not None)
    return holds_numbers(flat.type)
