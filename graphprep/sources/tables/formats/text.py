"""CSV, TSV and whitespace-separated text."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from graphprep.errors import InputError, warn
from graphprep.sources.tables.arrow import texts
from graphprep.sources.tables.formats.blocks import Block, Splitter
from graphprep.sources.tables.formats.dialect import (
    WHITESPACE,
    Record,
    find_decimal,
    find_dialect,
    first_lines,
    lines_to_skip,
    usual_width,
)
from graphprep.sources.tables.formats.files import open_text
from graphprep.sources.tables.formats.header import Top, Verdict, find_top, is_all_headings, judge
from graphprep.sources.tables.formats.rows import Batch, Rows, require_width
from graphprep.sources.tables.words import counted, folded, is_number
from graphprep.table_recipe import Spelling

# Of pandas, of `%f` and of `numpy.savetxt`. Each spells a number in one way, so no two IDs merge.
_FLOAT_SPELLINGS = (r"(0|-?[1-9]\d*)\.0", r"(0|-?[1-9]\d*)\.0{6}", r"-?\d\.\d{18}e\+\d\d")


@dataclass(frozen=True)
class _Shard:
    lines: Sequence[str]
    # Lines up to the end of its header, or of its titles.
    skip: int
    header: Record | None
    # Where the table's columns are in this file.
    order: Sequence[int]


class TextRows(Rows):
    """The first file with any rows decides how all are read."""

    def __init__(self, files: Sequence[Path], spelling: Spelling, asked: Sequence[str]) -> None:
        super().__init__(files)
        self._spelling = spelling
        self._float_spellings: dict[int, str | None] = {}
        self._first, lines, records = self._first_rows()
        require_width(usual_width([record.cells for record in records]), self._first)
        top = find_top(records, spelling, asked, self._first)
        if top.header is None and spelling.header is not False:
            top = self._with_commented_header(top, lines)
        self._top, self.names = top, top.names
        body = [record.cells for record in top.body if len(record.cells) == top.width]
        body = [cells for cells in body if top.header is None or cells != top.header.cells]
        self.sample = [texts(row[at] for row in body) for at in range(top.width)]
        self.decimal, self.grouped = spelling.decimal or find_decimal(body), bool(spelling.decimal)
        starts_with_words = not body or not all(is_number(row[0]) for row in body)
        self._hash_is_doubtful = spelling.comment is None and starts_with_words
        self.is_bipartite = lines[0].startswith("% bip")
        if self._dialect.has_attributes and any("{'" in line for line in lines):
            warn(
                f"{self._first}: networkx's attributes are left out; "
                "write those wanted with data=[...]"
            )
        facts = [
            f"{self._dialect.name} text" if top.width > 1 else "text",
            counted(top.width, "column"),
            f"header on line {top.header.start + 1}" if top.header else "no header",
            *[f"after a title of {counted(len(top.titles), 'line')}"] * bool(top.titles),
            *["decimal commas"] * (self.decimal == ","),
        ]
        self.description = ", ".join(facts)

    def batches(self, wanted: Sequence[int], chunk_bytes: int) -> Iterator[Callable[[], Batch]]:
        for path in self.files:
            shard = self._shard(path)
            header = shard.lines[shard.header.start].rstrip("\n") if shard.header else None
            if header and self._dialect.separator == WHITESPACE:
                header = header.replace("\t", " ")
            splitter = Splitter(path, self._dialect, self.width, header, self._hash_is_doubtful)
            with open_text(path, self._spelling.encoding) as (text, file):
                for number in range(shard.skip):
                    line = text.readline()
                    if number >= (self._spelling.skip_rows or 0) and not shard.header:
                        splitter.refuse_if_row(line, number + 1)
                in_file = {position: shard.order[position] for position in wanted}
                for block in splitter.blocks(text, shard.skip + 1, chunk_bytes):
                    yield partial(_decode, splitter, block, in_file, path, file.tell())

    def float_spelling(self, column: int) -> str | None:
        if column not in self._float_spellings:
            cells = self.sample[column].to_pylist()
            fitting = (s for s in _FLOAT_SPELLINGS if all(re.fullmatch(s, cell) for cell in cells))
            found = next(fitting, None) if len(cells) > 1 else None
            is_whole = found and all(float(cell).is_integer() for cell in cells)
            self._float_spellings[column] = found if is_whole else None
        return self._float_spellings[column]

    def _lines(self, path: Path) -> list[str]:
        with open_text(path, self._spelling.encoding) as (text, _):
            return first_lines(text, path, self._spelling)

    def _first_rows(self) -> tuple[Path, list[str], list[Record]]:
        for path in self.files:
            if lines := self._lines(path):
                self._dialect = find_dialect(lines, self._spelling, path)
                if records := list(
                    self._dialect.records(lines, lines_to_skip(lines, self._spelling))
                ):
                    return path, lines, records
                if self._spelling.comment is None and any(line[0] == "#" for line in lines):
                    remedy = "If its rows start with #, pass --comment none."
                    if len(self.files) == 1:
                        raise InputError("it has only comments", file=path, remedy=remedy)
        raise InputError("it has no rows", file=self.name)

    def _with_commented_header(self, top: Top, lines: Sequence[str]) -> Top:
        """SNAP and `numpy.savetxt` name the columns in the last comment."""
        above = top.body[0].start - 1
        if above >= 0 and (cells := self._commented(lines[above])):
            names_only = not any(map(is_number, cells)) and len(cells) == top.width
            if names_only and is_all_headings(cells[:2]):
                return Top(top.titles, Record(cells, above, above + 1), top.body, top.width)
        return top

    def _commented(self, line: str) -> list[str]:
        if not self._dialect.comment or not line.startswith(self._dialect.comment):
            return []
        return next((r.cells for r in self._dialect.records([line.lstrip("#% ")])), [])

    def _shard(self, path: Path) -> _Shard:
        lines, top, same = self._lines(path), self._top, range(self.width)
        if path == self._first:
            return _Shard(
                lines, top.header.end if top.header else top.body[0].start, top.header, same
            )
        skip = lines_to_skip(lines, self._spelling)
        records = list(self._dialect.records(lines, skip))
        if top.header is not None:
            ours = list(map(folded, top.header.cells))
            for record in records[: len(top.titles) + 1]:
                if (theirs := list(map(folded, record.cells))) == ours:
                    return _Shard(lines, record.end, record, same)
                if sorted(theirs) == sorted(set(ours)) and len(ours) == self.width:
                    return _Shard(lines, record.end, record, list(map(theirs.index, ours)))
        if not records:
            return _Shard(lines, skip, None, same)
        # A file that was cut into shards has its header in the first alone.
        rows = [record.cells for record in records]
        headed = self._spelling.header is not False and judge(rows[0], rows[1:]) is Verdict.HEADER
        if headed or usual_width(rows) != self.width:
            raise self.other_columns(path)
        return _Shard(lines, skip, None, same)


def _decode(
    splitter: Splitter, block: Block, in_file: dict[int, int], path: Path, done: int
) -> Batch:
    columns, skipped = splitter.columns(block, list(in_file.values()))
    place = partial(splitter.place, block)
    return Batch(dict(zip(in_file, columns, strict=True)), path, place, done, skipped)
