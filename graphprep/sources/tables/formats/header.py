"""Where the rows of a text table begin: after titles, and after a header if it has one."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from graphprep.errors import InputError, warn
from graphprep.sources.tables import words
from graphprep.sources.tables.formats.dialect import Record, usual_width
from graphprep.sources.tables.words import excerpt, folded, is_missing, is_number, tokens
from graphprep.table_recipe import Spelling

_MOST_TITLES = 30
# Of a wide table, the columns that are looked at.
_TELLING_COLUMNS = 32


@dataclass(frozen=True)
class Top:
    titles: Sequence[Record]
    header: Record | None
    body: Sequence[Record]
    width: int

    @property
    def names(self) -> list[str] | None:
        if self.header is None:
            return None
        cells = self.header.cells[: self.width]
        # R names no column of row names; otherwise the rows end in a separator.
        if len(cells) < self.width and any(row.cells[-1] for row in self.body):
            return ["", *cells]
        return cells + [""] * (self.width - len(cells))


def find_top(
    records: Sequence[Record], spelling: Spelling, asked: Sequence[str], path: Path
) -> Top:
    """`asked` are names that the header must have."""
    sample = _Sample(records)
    leading = range(min(len(records), _MOST_TITLES if spelling.skip_rows is None else 1))
    header = None if spelling.header is False else sample.header_among(leading, asked)
    first = next((at for at in leading if sample.fits(records[at].cells)), 0)
    if header is None and spelling.header:
        header = first
    if header is not None:
        return Top(records[:header], records[header], records[header + 1 :], sample.width)

    # With no header to end them, titles could as well be rows that lack a field.
    titles = records[:first]
    for title in titles:
        if is_number(title.cells[0]) or sample.recurs(title.cells):
            raise InputError(
                f"expected {sample.width} fields, as in the rows below: "
                f"{excerpt(' '.join(title.cells))}",
                file=path,
                place=f"line {title.start + 1}",
                remedy=f"If the table begins later, pass --skip-rows {records[first].start}.",
            )
    if titles:
        warn(
            f"{path}: the lines before line {records[first].start + 1} are taken for a title; "
            "--skip-rows says how many to skip"
        )
    if spelling.header is None and sample.may_be_names(records[first].cells):
        warn(
            f"{path}: line {records[first].start + 1} is read as a row, but could be a header: "
            f"{excerpt(', '.join(records[first].cells))}; --header or --no-header settles it"
        )
    return Top(titles, None, records[first:], sample.width)


def has_header(records: Sequence[Record]) -> bool:
    return _Sample(records).header_among(range(1), ()) is not None


def is_heading(cells: Sequence[str]) -> bool:
    """Whether these are words that head columns. `user1,user2` could also be a row."""
    named = [cell for cell in cells if cell and not is_number(cell)]
    known = [cell for cell in named if words.HEADINGS.intersection(tokens(cell))]
    return bool(known) and (2 * len(known) > len(named) or len(known) > 1 or _names_ids(named[0]))


def _names_ids(cell: str) -> bool:
    return tokens(cell)[-1:] == ["id"]


def _shape(cell: str) -> str:
    """`user_17` and `user_4` have one shape, and `user_id` another."""
    return "9" if re.search(r"\d", cell) else "a" if re.fullmatch(r"[\w ~:.()-]*", cell) else "/"


class _Sample:
    def __init__(self, records: Sequence[Record]) -> None:
        self._rows = [record.cells for record in records]
        self.width = usual_width(self._rows)
        full = [row for row in self._rows if len(row) == self.width]
        # The later half stands for the table's body, whatever is above it.
        body = full[len(full) // 2 :] if len(full) > 1 else []
        self._columns = [
            [row[at] for row in body if not is_missing(row[at])]
            for at in range(min(self.width, _TELLING_COLUMNS))
        ]
        self._numeric = [
            at
            for at, cells in enumerate(self._columns)
            if 2 * sum(map(is_number, cells)) > len(cells)
        ]
        self._fewest_cells = min(2, *(sum(map(bool, row)) for row in body)) if body else 1
        distinct_rows = {tuple(row[:3]) for row in full}
        self._occurrences = Counter(cell for row in distinct_rows for cell in set(row))

    def fits(self, cells: Sequence[str], missing: int = 0) -> bool:
        """A spreadsheet pads its title to the table's width."""
        wide_enough = len(cells) >= self.width - missing and not any(cells[self.width :])
        return wide_enough and sum(map(bool, cells)) >= self._fewest_cells

    def recurs(self, cells: Sequence[str]) -> bool:
        own = len(cells) == self.width
        return any(c and not is_number(c) and self._occurrences[c] > own for c in cells[:3])

    def header_among(self, leading: range, asked: Sequence[str]) -> int | None:
        fitting = [at for at in leading if self.fits(self._rows[at], missing=1)]
        for at in fitting if asked else ():
            if set(map(folded, asked)) <= set(map(folded, self._rows[at])):
                return at
        headings, unlike = [], []
        for at in fitting:
            cells = self._rows[at]
            if self.recurs(cells):
                break
            if is_heading(cells) and not self._is_like_body(cells):
                headings.append(at)
                if not self._numeric:
                    break
            elif self._has_numbers(cells):
                break
            elif self._is_unlike_body(cells):
                unlike.append(at)
            elif not self._numeric and self.fits(cells) and not self._ends_follow(at, fitting):
                break
        return next(reversed(headings or unlike), None)

    def may_be_names(self, cells: Sequence[str]) -> bool:
        plain_words = all(cell and _shape(cell) == "a" for cell in cells)
        return plain_words and not self._numeric and not self.recurs(cells)

    def _ends_follow(self, at: int, fitting: Sequence[int]) -> bool:
        """Whether a later row names a source and a destination, so that this one is a title."""
        later = (
            {t for cell in self._rows[other] for t in tokens(cell)}
            for other in fitting
            if other > at
        )
        return any(found & words.SOURCES and found & words.TARGETS for found in later)

    def _has_numbers(self, cells: Sequence[str]) -> bool:
        ours = [cells[at] for at in self._numeric if at < len(cells)]
        return any(map(is_number, ours)) and all(is_number(c) or is_missing(c) for c in ours)

    def _is_like_body(self, cells: Sequence[str]) -> bool:
        """As `user1,item7` is, or `alice,user,0.5`."""
        if self._numeric:
            # pandas numbers the columns that it has no names for: id,0,1,2.
            numbers = [cell for cell in cells if is_number(cell)]
            counts_up = len(numbers) > 1 and numbers == list(map(str, range(len(numbers))))
            return not counts_up and (self._has_numbers(cells) or not self._names_numbers(cells))
        return not self._differing(cells) and any(
            _shape(cell) != "a" and (not column or _shape(cell) in map(_shape, column))
            for cell, column in zip(cells, self._columns, strict=False)
        )

    def _names_numbers(self, cells: Sequence[str]) -> bool:
        return any(at < len(cells) and not is_missing(cells[at]) for at in self._numeric)

    def _is_unlike_body(self, cells: Sequence[str]) -> bool:
        if any(map(is_number, cells)):
            return False
        if self._numeric:
            return self._names_numbers(cells)
        return self.fits(cells) and self._differing(cells)

    def _differing(self, cells: Sequence[str]) -> bool:
        """Whether some column has plain words here and nowhere in the body."""
        return any(
            len(column) > 1
            and _shape(cell) == "a"
            and all(_shape(other) != "a" for other in column)
            for cell, column in zip(cells, self._columns, strict=False)
        )
