"""The separator and the decimal mark of a text table, guessed from its first lines."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from graphprep.recipe.table_specs import ReadOptions
from graphprep.runtime.errors import InputError
from graphprep.runtime.sizes import KIB, MIB
from graphprep.runtime.wording import excerpt
from graphprep.tables.readers.dialect import (
    BYTE_ORDER_MARK,
    SEPARATORS,
    WHITESPACE,
    Dialect,
    read_line,
)
from graphprep.tables.readers.literals import is_number
from graphprep.tables.readers.rows import SAMPLE_ROWS
from graphprep.tables.readers.shards import not_text

_FEWEST_LINES, _USUAL_SAMPLE, _LARGEST_SAMPLE = 40, 256 * KIB, 4 * MIB
# A run of punctuation after the first field, such as `::`. A minus may be a number's sign.
_LONG_SEPARATOR = re.compile(r"""[\w"'][\w .'"-]*?(--|->|[^\w\s"'.,;()\[\]-]{2,4})""")
# Any other sign separates only three or more numbers. Dates and times are written with - / and :.
_BETWEEN_NUMBERS = re.compile(r"\d+([!$&*=@^~\x01])\d+\1[\d.]+")
_DECIMAL_COMMA = re.compile(r"[+-]?\d[\d.]*,\d+([eE][+-]?\d+)?")
_DECIMAL_POINT = re.compile(r"[+-]?(\d[\d,]*)?\.\d+([eE][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,]\d{3})+")


def first_lines(text: TextIO, path: Path, read_options: ReadOptions) -> list[str]:
    """Skipped lines and long runs of comments do not count towards the sample's length."""
    lines: list[str] = []
    size, rows = 0, -(read_options.skip_rows or 0)
    while rows < SAMPLE_ROWS:
        if size >= (_LARGEST_SAMPLE if rows < _FEWEST_LINES else _USUAL_SAMPLE):
            break
        if not (line := read_line(text, path, len(lines) + 1)):
            break
        if not lines and "\0" in line:
            raise not_text(path, "text, or Parquet, .npy or .npz")
        lines.append(line.removeprefix(BYTE_ORDER_MARK))
        size += len(line)
        if rows < 0 or line[0] not in "#%\n":
            rows += 1
    return lines


def lines_to_skip(lines: Sequence[str], read_options: ReadOptions) -> int:
    """Before any title: Excel's `sep=;`, and the `%` lines of KONECT and Matrix Market."""
    skip = read_options.skip_rows or 0
    if read_options.skip_rows is None and read_options.comment is None:
        while skip < len(lines) and re.match(
            r'%([\s%]|(a?sym|bip) [a-z]+$)|"?sep=."?$', lines[skip]
        ):
            skip += 1
    return skip


def find_dialect(lines: Sequence[str], read_options: ReadOptions, path: Path) -> Dialect:
    quote, comment = (
        "" if given == "none" else given or usual
        for given, usual in ((read_options.quote, '"'), (read_options.comment, "#"))
    )
    skip = lines_to_skip(lines, read_options)

    def split_at(separator: str) -> Dialect:
        plain = Dialect(separator, quote, comment, trim=read_options.trim)
        return _with_escapes(plain, lines[skip:], read_options.escape)

    stated = re.match(r'"?sep=(.)"?$', lines[0])
    if given := read_options.separator or (stated[1] if stated else None):
        separator = (SEPARATORS | {"\\t": "\t", "space": WHITESPACE}).get(given, given)
        is_word = len(separator) > 1 and separator.isalnum()
        if is_word or not {quote, "\n", "\r"}.isdisjoint(separator):
            cause = f"the separator must be punctuation, tab or whitespace, not {given!r}"
            raise InputError(cause, file=path)
        return split_at(separator)
    if all(re.fullmatch(r"#.*|\S+ \S+ \{('.*)?\}|", line.rstrip()) for line in lines[skip:]):
        return Dialect(WHITESPACE, "", comment, has_attributes=True, trim=read_options.trim)
    parsed = {
        separator: [r.cells for r in split_at(separator).parse(lines, skip)]
        for separator in SEPARATORS.values()
        if separator == WHITESPACE or any(separator in line for line in lines)
    }
    if long := _long_separator(lines[skip:]):
        rows = [row.cells for row in split_at(long).parse(lines, skip)]
        if _beats_the_usual(long, rows, parsed):
            return split_at(long)
    best = _best_separator(parsed, path)
    _refuse_cut_brackets(parsed.get(best, ()), path)
    return split_at(best)


def _with_escapes(plain: Dialect, lines: Sequence[str], stated: str | None) -> Dialect:
    """A backslash is an escape only where the quotes make no sense otherwise."""
    if not plain.quote or stated == "none":
        return plain
    escaped = replace(plain, has_escapes=True)
    if stated:
        return escaped
    if not any(f"\\{plain.quote}" in line for line in lines) or plain.has_sound_quotes(lines):
        return plain
    return escaped if escaped.has_sound_quotes(lines) else plain


def _long_separator(lines: Sequence[str]) -> str | None:
    matches = (_LONG_SEPARATOR.match(line) or _BETWEEN_NUMBERS.match(line) for line in lines)
    found = Counter(match[1] for match in matches if match)
    # `||` is two pipes around an empty column.
    return next((run for run, _ in found.most_common(1) if set(run) != {"|"}), None)


def _beats_the_usual(long: str, rows: list[list[str]], usual: dict[str, list[list[str]]]) -> bool:
    """IDs such as `Gene::7` and `http://a` hold such runs too."""
    rows = _fitting(rows)
    if not rows:
        return False
    firsts, last = {row[0] for row in rows}, rows[-1]
    recur = any(not firsts.isdisjoint(row[1:]) for row in rows)
    if not (recur or is_number(last[0]) or (len(last) > 2 and is_number(last[-1]))):
        return False
    rivals = [s for s, theirs in usual.items() if len(_fitting(theirs)) >= len(rows)]
    if WHITESPACE in rivals and long in usual[WHITESPACE][-1]:
        return False
    return not any(rival in cell for rival in rivals for row in rows for cell in row[:2])


def _fitting(rows: list[list[str]]) -> list[list[str]]:
    """The rows of the usual width, if that is more than one cell."""
    width = usual_width(rows)
    return [row for row in rows if len(row) == width > 1]


def _refuse_cut_brackets(rows: Sequence[Sequence[str]], path: Path) -> None:
    """networkx writes the node (0, 1) of a grid without quotes."""

    def depth(text: str) -> int:
        return sum(map(text.count, "([{")) - sum(map(text.count, ")]}"))

    cut = [row for row in rows if depth(row[0]) > 0 and depth("".join(row)) == 0]
    if 2 * len(cut) > len(rows):
        raise InputError(
            f"its fields would be cut inside brackets, as in {excerpt(cut[0][0])}",
            file=path,
            remedy="Save it with tabs between the fields, or with quotes around each ID.",
        )


def usual_width(rows: Sequence[Sequence[str]]) -> int:
    """The most common number of cells. A tie goes to the later rows, because titles come first."""
    return Counter(map(len, reversed(rows))).most_common(1)[0][0] if rows else 0


def _best_separator(parsed: dict[str, list[list[str]]], path: Path) -> str:
    """The one that gives the most rows of one width. Spaces also occur in values, so come last."""
    fitting = {separator: kept for separator, rows in parsed.items() if (kept := _fitting(rows))}
    spaced = fitting.pop(WHITESPACE, [])
    if not fitting:
        lists = [row for row in parsed[WHITESPACE] if len(row) > 1]
        are_numbers = lists and all(cell.isdecimal() for row in lists for cell in row)
        return WHITESPACE if spaced or are_numbers else ","
    most = max(map(len, fitting.values()))
    best, *rivals = (separator for separator, rows in fitting.items() if len(rows) == most)
    if rivals and best != "\t" and not (rivals == [","] and _commas_are_decimal(fitting[best])):
        cause = f"every row could be split at {best!r} as well as at {rivals[0]!r}"
        raise InputError(cause, file=path, remedy=f"Say which, as in --separator '{best}'.")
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
    commas = any(map(_DECIMAL_COMMA.fullmatch, telling))
    points = any(map(_DECIMAL_POINT.fullmatch, telling))
    return "," if commas and not points else "."
