"""How a text table is written: its separator, quotes and comments."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from graphprep.runtime.errors import LimitError
from graphprep.runtime.sizes import format_size
from graphprep.sources.io.table import MAX_ROW_BYTES
from graphprep.tables.readers.literals import is_number

# As a separator it stands for any run of spaces and tabs.
WHITESPACE = " "
# It may start any line, where files were joined.
BYTE_ORDER_MARK = "\ufeff"
SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "whitespace": WHITESPACE}
ATTRIBUTES = r"(?m) \{.*\}$"
# No-break and zero-width spaces, which come with text that was copied from a page.
ODD_SPACES = "\xa0\u202f\u200b\u3000"
# Parsers split at one byte, so ASCII's unit separator stands in for a longer separator.
_STAND_IN = "\x1f"


@dataclass(frozen=True)
class ParsedRow:
    """A row that is not blank. It spans the lines `start` to `end`, counted from 0."""

    cells: list[str]
    start: int
    end: int


@dataclass(frozen=True)
class Dialect:
    separator: str
    # The quote and the comment character are empty if the file has none.
    quote: str
    comment: str
    # Lines end in networkx's dictionary of attributes, which is no field.
    has_attributes: bool = False
    # Inside quotes, a backslash escapes a quote or a backslash, as Spark writes them.
    has_escapes: bool = False
    # Whether spaces inside quotes, and odd spaces, are trimmed. None trims only the former.
    trim: bool | None = None

    @property
    def delimiter(self) -> str:
        """The one byte at which fields are split."""
        return self.separator if len(self.separator.encode()) == 1 else _STAND_IN

    @property
    def inside_quotes(self) -> str:
        """A pattern for one character of a quoted field."""
        quote = self.quote or '"'
        if self.has_escapes:
            return rf"(?:[^{quote}\\]|\\[\s\S]|{quote}{quote})"
        return f"(?:[^{quote}]|{quote}{quote})"

    def unescaped(self, rows: str) -> str:
        """Whole rows, with each escaped quote doubled instead. Other backslashes are values."""
        quote = self.quote

        def doubled(field: re.Match[str]) -> str:
            parts = field[0].split("\\\\")
            return "\\".join(part.replace(f"\\{quote}", 2 * quote) for part in parts)

        comment = rf"(?m:^[ \t]*{self.comment}.*)|" if self.comment else ""
        start = rf"(?<![^{re.escape(self.delimiter)}\t\n])"
        return re.sub(f"{comment}{start} *{quote}{self.inside_quotes}*+{quote}", doubled, rows)

    @property
    def name(self) -> str:
        names = {character: name for name, character in SEPARATORS.items()}
        return f"{names.get(self.separator, repr(self.separator))}-separated"

    def parse(self, lines: Sequence[str], skip: int = 0) -> Iterator[ParsedRow]:
        reader, start = self._reader(lines[skip:], strict=False), skip
        with suppress(csv.Error):  # A huge field ends the sample; pyarrow will read it.
            for row in reader:
                if any(cells := list(map(self._cell, row))):
                    yield ParsedRow(cells, start, skip + reader.line_num)
                start = skip + reader.line_num

    def has_sound_quotes(self, lines: Sequence[str]) -> bool:
        try:
            list(self._reader(lines, strict=True))
        except csv.Error:
            return False
        return True

    def _cell(self, field: str) -> str:
        cell = field.strip(" \t").replace(self.delimiter, self.separator)
        if not cell.isascii() and is_number(bare := cell.strip(f" \t{ODD_SPACES}")):
            return bare
        return cell

    def _reader(self, lines: Sequence[str], *, strict: bool) -> Any:
        lines = [line.replace(self.separator, self.delimiter) for line in lines]
        if self.has_escapes:
            lines = io.StringIO(self.unescaped("".join(lines))).readlines()

        def kept() -> Iterator[str]:
            for line in lines:
                if self.comment and line.lstrip(" \t").startswith(self.comment):
                    yield "\n"
                elif self.has_attributes:
                    yield re.sub(ATTRIBUTES, "", line)
                elif self.separator == WHITESPACE:
                    yield line.replace("\t", " ").strip(" \n") + "\n"
                else:
                    yield line

        return csv.reader(
            kept(), delimiter=self.delimiter, quotechar=self.quote or None, skipinitialspace=True,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE, strict=strict,
        )  # fmt: skip


def read_line(text: TextIO, path: Path, number: int) -> str:
    line = text.readline(MAX_ROW_BYTES)
    if len(line) == MAX_ROW_BYTES:
        raise too_long(path, number)
    return line


def too_long(path: Path, number: int) -> LimitError:
    cause = f"the line is longer than the limit of {format_size(MAX_ROW_BYTES)}"
    return LimitError(cause, file=path, place=f"line {number:,}")
