"""The layout of a text table, guessed from its first lines: dialect, header and shards."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from graphprep.recipe.table_specs import ReadOptions
from graphprep.runtime.errors import InputError, warn
from graphprep.runtime.wording import counted
from graphprep.tables.arrow import texts
from graphprep.tables.guessing.header import (
    HeaderGuess,
    TableHead,
    find_head,
    is_all_headings,
    judge,
)
from graphprep.tables.guessing.separators import (
    find_decimal,
    find_dialect,
    first_lines,
    lines_to_skip,
    usual_width,
)
from graphprep.tables.readers.dialect import ParsedRow
from graphprep.tables.readers.literals import folded, is_number
from graphprep.tables.readers.rows import FileFormat, require_width
from graphprep.tables.readers.shards import open_text
from graphprep.tables.readers.text import ShardLayout, TextRows

# How pandas, `%f` and `numpy.savetxt` write whole floats. Each has one way, so no two IDs merge.
_FLOAT_SPELLINGS = (r"(0|-?[1-9]\d*)\.0", r"(0|-?[1-9]\d*)\.0{6}", r"-?\d\.\d{18}e\+\d\d")


class GuessedTextRows(TextRows):
    """The first file with any rows decides how all are read."""

    def __init__(
        self, files: Sequence[Path], read_options: ReadOptions, asked: Sequence[str]
    ) -> None:
        super().__init__(files)
        self._read_options = read_options
        self._float_spellings: dict[int, str | None] = {}
        self._first, lines, parsed = self._first_rows()
        require_width(usual_width([row.cells for row in parsed]), self._first)
        head = find_head(parsed, read_options, asked, self._first)
        if head.header is None and read_options.header is not False:
            head = self._with_commented_header(head, lines)
        self._head, self.names = head, head.names
        body = [row.cells for row in head.body if len(row.cells) == head.width]
        body = [cells for cells in body if head.header is None or cells != head.header.cells]
        self.sample = [texts(row[at] for row in body) for at in range(head.width)]
        self.decimal = read_options.decimal or find_decimal(body)
        self.grouped = bool(read_options.decimal)
        starts_with_words = not body or not all(is_number(row[0]) for row in body)
        self._hash_is_doubtful = read_options.comment is None and starts_with_words
        self.is_bipartite = lines[0].startswith("% bip")
        if self._dialect.has_attributes and any("{'" in line for line in lines):
            remedy = "write those wanted with data=[...]"
            warn(f"{self._first}: networkx's attributes are left out; {remedy}")
        facts = [
            f"{self._dialect.name} text" if head.width > 1 else "text",
            counted(head.width, "column"),
            f"header on line {head.header.start + 1}" if head.header else "no header",
        ]
        if head.titles:
            facts.append(f"after a title of {counted(len(head.titles), 'line')}")
        if self.decimal == ",":
            facts.append("decimal commas")
        self.description = ", ".join(facts)

    def float_spelling(self, column: int) -> str | None:
        if column not in self._float_spellings:
            cells = self.sample[column].to_pylist()
            fitting = (s for s in _FLOAT_SPELLINGS if all(re.fullmatch(s, cell) for cell in cells))
            found = next(fitting, None) if len(cells) > 1 else None
            is_whole = found and all(float(cell).is_integer() for cell in cells)
            self._float_spellings[column] = found if is_whole else None
        return self._float_spellings[column]

    def _lines(self, path: Path) -> list[str]:
        with open_text(path, self._read_options.encoding) as (text, _):
            return first_lines(text, path, self._read_options)

    def _first_rows(self) -> tuple[Path, list[str], list[ParsedRow]]:
        for path in self.files:
            if lines := self._lines(path):
                self._dialect = find_dialect(lines, self._read_options, path)
                skip = lines_to_skip(lines, self._read_options)
                if parsed := list(self._dialect.parse(lines, skip)):
                    return path, lines, parsed
                if self._read_options.comment is None and any(line[0] == "#" for line in lines):
                    remedy = "If its rows start with #, pass --comment none."
                    if len(self.files) == 1:
                        raise InputError("it has only comments", file=path, remedy=remedy)
        raise InputError("it has no rows", file=self.name)

    def _with_commented_header(self, head: TableHead, lines: Sequence[str]) -> TableHead:
        """SNAP and `numpy.savetxt` name the columns in the last comment."""
        above = head.body[0].start - 1
        if above >= 0 and (cells := self._commented(lines[above])):
            names_only = not any(map(is_number, cells)) and len(cells) == head.width
            if names_only and is_all_headings(cells[:2]):
                return replace(head, header=ParsedRow(cells, above, above + 1))
        return head

    def _commented(self, line: str) -> list[str]:
        if not self._dialect.comment or not line.startswith(self._dialect.comment):
            return []
        return next((r.cells for r in self._dialect.parse([line.lstrip("#% ")])), [])

    def layout_of(self, path: Path) -> ShardLayout:
        lines, head, same = self._lines(path), self._head, range(self.width)

        def below(header: ParsedRow, order: Sequence[int]) -> ShardLayout:
            return ShardLayout(header.end, lines[header.start].rstrip("\n"), order)

        if path == self._first:
            if head.header:
                return below(head.header, same)
            return ShardLayout(head.body[0].start, None, same)
        skip = lines_to_skip(lines, self._read_options)
        parsed = list(self._dialect.parse(lines, skip))
        if head.header is not None:
            ours = list(map(folded, head.header.cells))
            for row in parsed[: len(head.titles) + 1]:
                if (theirs := list(map(folded, row.cells))) == ours:
                    return below(row, same)
                if sorted(theirs) == sorted(set(ours)) and len(ours) == self.width:
                    return below(row, list(map(theirs.index, ours)))
        if not parsed:
            return ShardLayout(skip, None, same)
        # A file that was cut into shards has its header in the first alone.
        rows = [row.cells for row in parsed]
        may_have_header = self._read_options.header is not False
        headed = may_have_header and judge(rows[0], rows[1:]) is HeaderGuess.HEADER
        if headed or usual_width(rows) != self.width:
            raise self.other_columns(path)
        return ShardLayout(skip, None, same)


FORMAT = FileFormat("text", lambda *_: True, GuessedTextRows)
