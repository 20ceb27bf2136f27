"""How a text table is written: its separator, quotes and comments."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from graphprep.runtime.errors import LimitError
from graphprep.runtime.sizes import format_size
from graphprep.sources.io.table import MAX_ROW_BYTES

# As a separator it stands for any run of spaces and tabs.
WHITESPACE = " "
# It may start any line, where files were joined.
BYTE_ORDER_MARK = "\ufeff"
SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "whitespace": WHITESPACE}
ATTRIBUTES = r"(?m) \{.*\}$"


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

    @property
    def name(self) -> str:
        names = {character: name for name, character in SEPARATORS.items()}
        return f"{names.get(self.separator, repr(self.separator))}-separated"

    def parse(self, lines: Sequence[str], skip: int = 0) -> Iterator[ParsedRow]:
        def kept() -> Iterator[str]:
            for line in lines[skip:]:
                if self.comment and line.lstrip(" \t").startswith(self.comment):
                    yield "\n"
                elif self.has_attributes:
                    yield re.sub(ATTRIBUTES, "", line)
                elif self.separator == WHITESPACE:
                    yield line.replace("\t", " ").strip(" \n") + "\n"
                else:
                    yield line

        reader = csv.reader(
            kept(), delimiter=self.separator, quotechar=self.quote or None, skipinitialspace=True,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
        )  # fmt: skip
        start = skip
        with suppress(csv.Error):  # A huge field ends the sample; pyarrow will read it.
            for row in reader:
                if any(cells := [cell.strip(" \t") for cell in row]):
                    yield ParsedRow(cells, start, skip + reader.line_num)
                start = skip + reader.line_num


def read_line(text: TextIO, path: Path, number: int) -> str:
    line = text.readline(MAX_ROW_BYTES)
    if len(line) == MAX_ROW_BYTES:
        raise too_long(path, number)
    return line


def too_long(path: Path, number: int) -> LimitError:
    cause = f"the line is longer than the limit of {format_size(MAX_ROW_BYTES)}"
    return LimitError(cause, file=path, place=f"line {number:,}")
