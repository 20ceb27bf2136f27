"""How a text table is written, worked out from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from graphprep.errors import InputError, LimitError
from graphprep.sizes import KIB, MIB, format_size
from graphprep.sources.table import MAX_ROW_BYTES
from graphprep.sources.tables.formats.files import not_text
from graphprep.sources.tables.formats.rows import SAMPLE_ROWS
from graphprep.sources.tables.words import is_number
from graphprep.table_recipe import Spelling

# As a separator it stands for any run of spaces and tabs.
WHITESPACE = " "
# It may start any line, where files were joined.
BYTE_ORDER_MARK = "\ufeff"
SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "whitespace": WHITESPACE}
ATTRIBUTES = r"(?m) \{.*\}$"
_FEWEST_LINES, _USUAL_SAMPLE, _LARGEST_SAMPLE = 40, 256 * KIB, 4 * MIB
_DECIMAL_COMMA = re.compile(r"[+-]?\d[\d.]*,\d+([eE][+-]?\d+)?")
_DECIMAL_POINT = re.compile(r"[+-]?(\d[\d,]*)?\.\d+([eE][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,]\d{3})+")


@dataclass(frozen=True)
class Record:
    """A row that is not blank, and the lines before its start and up to its end."""

    cells: list[str]
    start: int
    end: int


@dataclass(frozen=True)
class Dialect:
    separator: str
    # Empty where there is none.
    quote: str
    comment: str
    # Lines end in networkx's dictionary of attributes, which is no field.
    has_attributes: bool = False

    @property
    def name(self) -> str:
        names = {character: name for name, character in SEPARATORS.items()}
        return f"{names.get(self.separator, repr(self.separator))}-separated"

    def records(self, lines: Sequence[str], skip: int = 0) -> Iterator[Record]:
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
                    yield Record(cells, start, skip + reader.line_num)
                start = skip + reader.line_num


def read_line(text: TextIO, path: Path, number: int) -> str:
    line = text.readline(MAX_ROW_BYTES)
    if len(line) == MAX_ROW_BYTES:
        raise too_long(path, number)
    return line


def too_long(path: Path, number: int) -> LimitError:
    cause = f"the line is longer than the limit of {format_size(MAX_ROW_BYTES)}"
    return LimitError(cause, file=path, place=f"line {number:,}")


def first_lines(text: TextIO, path: Path, spelling: Spelling) -> list[str]:
    """Skipped lines and long runs of comments do not count towards the sample's length."""
    lines: list[str] = []
    size, rows = 0, -(spelling.skip_rows or 0)
    while rows < SAMPLE_ROWS and size < (
        _LARGEST_SAMPLE if rows < _FEWEST_LINES else _USUAL_SAMPLE
    ):
        if not (line := read_line(text, path, len(lines) + 1)):
            break
        if not lines and "\0" in line:
            raise not_text(path, "text, or Parquet, .npy or .npz")
        lines.append(line.removeprefix(BYTE_ORDER_MARK))
        size += len(line)
        rows += rows < 0 or line[0] not in "#%\n"
    return lines


def lines_to_skip(lines: Sequence[str], spelling: Spelling) -> int:
    """Before any title: Excel's `sep=;`, and the `%` lines of KONECT and Matrix Market."""
    skip = spelling.skip_rows or 0
    if spelling.skip_rows is None and spelling.comment is None:
        while skip < len(lines) and re.match(r'%[\s%]|"?sep=."?$', lines[skip]):
            skip += 1
    return skip


def find_dialect(lines: Sequence[str], spelling: Spelling, path: Path) -> Dialect:
    quote, comment = (
        "" if given == "none" else given or usual
        for given, usual in ((spelling.quote, '"'), (spelling.comment, "#"))
    )
    stated = re.match(r'"?sep=(.)"?$', lines[0])
    if given := spelling.separator or (stated and stated[1]):
        separator = (SEPARATORS | {"\\t": "\t", "space": WHITESPACE}).get(given, given)
        if len(separator.encode()) != 1 or separator in (quote, "\n", "\r"):
            cause = f"the separator must be one ASCII character, tab or whitespace, not {given!r}"
            raise InputError(cause, file=path)
        return Dialect(separator, quote, comment)
    skip = lines_to_skip(lines, spelling)
    if all(re.fullmatch(r"#.*|\S+ \S+ \{('.*)?\}|", line.rstrip()) for line in lines[skip:]):
        return Dialect(WHITESPACE, "", comment, has_attributes=True)
    parsed = {
        separator: [r.cells for r in Dialect(separator, quote, comment).records(lines, skip)]
        for separator in SEPARATORS.values()
        if separator == WHITESPACE or any(separator in line for line in lines)
    }
    return Dialect(_best_separator(parsed, path), quote, comment)


def usual_width(rows: Sequence[Sequence[str]]) -> int:
    """Among equals the last, because titles come first."""
    return Counter(map(len, reversed(rows))).most_common(1)[0][0] if rows else 0


def _best_separator(parsed: dict[str, list[list[str]]], path: Path) -> str:
    """The one that gives the most rows of one width. Spaces also occur in values, so come last."""
    fitting = {}
    for separator, rows in parsed.items():
        if (width := usual_width(rows)) > 1:
            fitting[separator] = [row for row in rows if len(row) == width]
    spaced = fitting.pop(WHITESPACE, [])
    if not fitting:
        return WHITESPACE if spaced else ","
    most = max(map(len, fitting.values()))
    best, *rivals = (separator for separator, rows in fitting.items() if len(rows) == most)
    if rivals and best != "\t" and not (rivals == [","] and _commas_are_decimal(fitting[best])):
        raise InputError(
            f"every row could be split at {best!r} as well as at {rivals[0]!r}",
            file=path,
            remedy=f"Say which, as in --separator '{best}'.",
        )
    first_fields = (row[0].split() for row in fitting[best])
    several_numbers = any(len(f) > 1 and all(map(is_number, f[:2])) for f in first_fields)
    if len(spaced) >= most and (several_numbers or (best == "," and _commas_are_decimal(spaced))):
        return WHITESPACE
    return best


def _commas_are_decimal(rows: Sequence[Sequence[str]]) -> bool:
    with_commas = [cell for row in rows for cell in row if "," in cell]
    return bool(with_commas) and all(map(_DECIMAL_COMMA.fullmatch, with_commas))


def find_decimal(rows: Sequence[Sequence[str]]) -> str:
    """A comma only on evidence: 1,234 alone could be a thousand, and is refused when it is read."""
    telling = [c for c in set().union(*rows) if not _MAYBE_THOUSANDS.fullmatch(c)]
    commas, points = (
        any(map(mark.fullmatch, telling)) for mark in (_DECIMAL_COMMA, _DECIMAL_POINT)
    )
    return "," if commas and not points else "."
