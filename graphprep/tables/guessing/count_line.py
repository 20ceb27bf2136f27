"""A first line that counts the nodes or edges, which the rest of the file must confirm.

The file is read through only if the line fits the first rows, and only for as long as it fits.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from graphprep.runtime.doubts import doubt
from graphprep.runtime.errors import warn
from graphprep.runtime.row_hashes import asymmetry
from graphprep.runtime.sizes import MIB
from graphprep.runtime.wording import counted
from graphprep.tables.arrow import Values, to_numpy
from graphprep.tables.guessing.header import HeaderGuess, judge
from graphprep.tables.guessing.separators import usual_width
from graphprep.tables.readers.dialect import Dialect, ParsedRow
from graphprep.tables.readers.shards import open_text
from graphprep.tables.readers.text_blocks import TextParser

_COUNT = re.compile(r"[1-9][0-9]{0,11}")
# With this many rows, counts do not match by chance.
_MANY_ROWS = 20
# Up to this many nodes, the scan notes which have an edge.
_MOST_MARKED = 2**24
# Programs that read until a row of these write one after the last edge.
_END_MARKS = (["-1", "-1"], ["0", "0"])
# Given a line to start from and a width, it yields the first two columns, block by block.
Ends = Callable[[int, int], Iterator[list[Values]]]


@dataclass(frozen=True)
class Counts:
    # How many of the parsed rows hold counts.
    rows: int = 0
    # As `Rows.stated_ids` and `Rows.is_bipartite`.
    ids: tuple[range, range] | None = None
    is_bipartite: bool = False


@dataclass(frozen=True)
class _Claim:
    """One way to read the numbers. Without `sizes`, they say nothing about the nodes."""

    edges: int
    sizes: tuple[int, int] | None = None


class _Extent:
    """How many rows a file has, and which IDs they use if those are all whole numbers."""

    def __init__(self, blocks: Iterator[list[Values]], limit: int, *, to_the_end: bool) -> None:
        """An ID above `limit` ends the scan, unless it must go `to_the_end`."""
        self.rows, self.largest, self.has_zero, self.fits = 0, [0, 0], False, True
        self._used = np.zeros((2, limit + 1), bool) if limit < _MOST_MARKED else None
        # A last row that seems to mark the end of the file. It is not counted.
        self.end_mark: str | None = None
        # The hashes of the edges, less those of their reverses.
        self._asymmetry, self._limit = 0, limit
        last: list[Values] = []
        for columns in (block for block in blocks if len(block[0])):
            if last:
                self._add(last)
            self._add([column[:-1] for column in columns])
            last = [column[-1:] for column in columns]
            if not (self.fits or to_the_end):
                return
        cells = [str(column[0].as_py()) for column in last]
        if self.fits and cells in _END_MARKS and not (self.has_zero and cells[0] == "0"):
            self.end_mark = " ".join(cells)
        elif last:
            self._add(last)

    def _add(self, columns: Sequence[Values]) -> None:
        self.rows += len(columns[0])
        self.fits = self.fits and self._note(columns)

    def _note(self, columns: Sequence[Values]) -> bool:
        try:
            sources, destinations = (to_numpy(column.cast(pa.int64())) for column in columns)
        except pa.ArrowInvalid:
            return False
        for end, ids in enumerate((sources, destinations)):
            smallest, largest = int(ids.min(initial=1)), int(ids.max(initial=0))
            if smallest < 0 or largest > self._limit:
                return False
            self.has_zero |= smallest == 0
            self.largest[end] = max(self.largest[end], largest)
            if self._used is not None:
                self._used[end, ids] = True
        self._asymmetry += asymmetry(sources, destinations)
        return True

    @property
    def has_reverses(self) -> bool:
        return self._asymmetry % 2**64 == 0

    def ranges(self, sizes: tuple[int, int]) -> tuple[range, range] | None:
        """The IDs of so many nodes, if they include all that are used."""
        first = 0 if self.has_zero else 1
        sources, destinations = (range(first, first + size) for size in sizes)
        inside = self.largest[0] in sources and self.largest[1] in destinations
        return (sources, destinations) if self.fits and inside else None

    def reaches(self, sizes: tuple[int, int]) -> bool:
        """Whether the last node has an edge, so that the IDs confirm the sizes exactly."""
        if not (ranges := self.ranges(sizes)):
            return False
        if sizes[0] == sizes[1]:
            return max(self.largest) == ranges[0][-1]
        return self.largest == [ids[-1] for ids in ranges]

    def counts(self, rows: int, sizes: tuple[int, int] | None, is_bipartite: bool) -> Counts:
        ids = self.ranges(sizes) if sizes else None
        if ids and self._used is not None:
            used = self._used if is_bipartite else [self._used.any(axis=0)] * 2
            if list(map(np.count_nonzero, used)) == list(map(len, ids)):
                ids = None
        return Counts(rows, ids, is_bipartite)


def ends_in(path: Path, dialect: Dialect, encoding: str | None) -> Ends:
    def ends(skip: int, width: int) -> Iterator[list[Values]]:
        parser = TextParser(path, dialect, width, None, False)
        with open_text(path, encoding) as (text, _):
            for _ in range(skip):
                text.readline()
            for block in parser.blocks(text, skip + 1, MIB):
                yield parser.columns(block, (0, 1))[0]

    return ends


def find_counts(parsed: Sequence[ParsedRow], ends: Ends, path: Path) -> Counts:
    """The forms are `m`, `n`, `n m`, `m n`, `n1 n2 m`, and `n` and `m` on a line each."""
    lines = [" ".join(row.cells).split() for row in parsed[:2]]
    taken = 2 if list(map(len, lines)) == [1, 1] else 1
    numbers = [number for line in lines[:taken] for number in line]
    body = [row.cells for row in parsed[taken:]]
    if len(numbers) > 3 or not all(map(_COUNT.fullmatch, numbers)):
        return Counts()
    values, skip = list(map(int, numbers)), parsed[taken - 1].end
    if len(body) > 1 and judge(body[0], body[1:]) is HeaderGuess.HEADER:
        body, skip = body[1:], parsed[taken].end
    if (width := usual_width(body)) < 2 or any(len(row) != width for row in body):
        return Counts()
    if len(body) > 1 and body[-1][:2] in _END_MARKS:
        body = body[:-1]
    ids = [cell for row in body for cell in row[:2]]
    could_be_a_row = len(parsed[0].cells) == width and len(values) > 1
    if could_be_a_row and any(map(str.isdecimal, ids)):
        if not all(id.isdecimal() and len(id) < 19 for id in ids):
            return Counts()
        largest = max(map(int, ids))
        claims = _claims(values)
        if len(values) == 3:
            # Some files add a flag or a source node to `n m`.
            claims.append(_Claim(values[1], (values[0], values[0])))
        claims = [c for c in claims if c.sizes and max(c.sizes) >= largest]
        if claims := [claim for claim in claims if 2 * claim.edges >= len(body)]:
            extent = _Extent(ends(skip, width), max(values[:2]), to_the_end=False)
            counts = _counts_or_edge(claims, extent, parsed[0], path)
            return _with_end_mark(counts, extent, parsed, path)
        return Counts()

    extent = _Extent(ends(skip, width), max(values[:2]), to_the_end=True)
    counts = _counts_above(values, extent, taken, has_words=not all(map(str.isdecimal, ids)))
    # word2vec and its like state the rows, and the length of each vector.
    if not counts.rows and values == [extent.rows, width - 1]:
        counts = Counts(taken)
    return _with_end_mark(counts, extent, parsed, path)


def _counts_above(values: Sequence[int], extent: _Extent, taken: int, *, has_words: bool) -> Counts:
    """For `taken` lines that cannot be rows."""
    for claim in _claims(values):
        if claim.sizes is None or has_words:
            if claim.edges == extent.rows:
                return Counts(taken)
        elif _has_edges(extent, claim) and extent.ranges(claim.sizes):
            return extent.counts(taken, claim.sizes, claim.sizes[0] != claim.sizes[1])
    if len(values) == 1 and extent.reaches(sizes := (values[0], values[0])):
        return extent.counts(taken, sizes, False)
    return Counts()


def _with_end_mark(
    counts: Counts, extent: _Extent, parsed: Sequence[ParsedRow], path: Path
) -> Counts:
    """The row stays, so the stated IDs are not all that there are."""
    if extent.end_mark is None:
        return counts
    doubt(
        f"its last row, {extent.end_mark}, is read as an edge, which --skip-rows "
        f"{parsed[counts.rows].start} confirms; remove the row if it only marks the end",
        file=path,
    )
    return replace(counts, ids=None)


def _claims(values: Sequence[int]) -> list[_Claim]:
    match values:
        case [first, second]:
            return [_Claim(second, (first, first)), _Claim(first, (second, second))]
        case [sources, destinations, edges]:
            return [_Claim(edges, (sources, destinations))]
    return [_Claim(values[0])]


def _has_edges(extent: _Extent, claim: _Claim) -> bool:
    """An undirected edge may be counted once, and listed both ways."""
    if extent.rows == 2 * claim.edges and claim.sizes:
        return extent.rows >= _MANY_ROWS and extent.has_reverses and extent.reaches(claim.sizes)
    return extent.rows == claim.edges


def _counts_or_edge(
    claims: Sequence[_Claim], extent: _Extent, line: ParsedRow, path: Path
) -> Counts:
    """The line is as wide as the rows, so it stays an edge unless chance is ruled out."""
    for claim in sorted(claims, key=lambda claim: not _has_edges(extent, claim)):
        if not claim.sizes or not extent.ranges(claim.sizes):
            continue
        nodes, is_square = claim.sizes[0], claim.sizes[0] == claim.sizes[1]
        beyond_ids = claim.edges - max(extent.largest)
        if _has_edges(extent, claim):
            # A path or a tree that is listed backwards starts just beyond the other IDs.
            is_no_edge = beyond_ids > 1 or line.cells[2:] == [str(claim.edges)]
            in_a_long_file = extent.rows >= _MANY_ROWS and abs(nodes - claim.edges) > 2
            is_exact = is_square and extent.rows > 2 and extent.reaches(claim.sizes)
            if is_no_edge and (in_a_long_file or is_exact):
                return extent.counts(1, claim.sizes, not is_square)
        elif not (is_square and extent.rows > 2 and beyond_ids > 2 and extent.reaches(claim.sizes)):
            continue
        skip = f"--skip-rows {line.end}"
        if is_square and extent.has_zero and not extent.reaches(claim.sizes):
            skip += f" --num-nodes {nodes}"
        doubt(
            f"line {line.start + 1} is read as an edge, but could count the nodes and edges: "
            f"{' '.join(line.cells)}, above {counted(extent.rows, 'row')}; pass "
            f"--skip-rows {line.start} if it is an edge, or {skip} if it is not",
            file=path,
        )
        break
    return Counts()


def konect_kind(lines: Sequence[str]) -> str | None:
    """`sym`, `asym` or `bip`, as KONECT's first line says."""
    found = re.match(r"%\s*(sym|asym|bip)\b", lines[0])
    return found[1] if found else None


def konect_counts(
    lines: Sequence[str], body: Sequence[ParsedRow], ends: Ends, path: Path
) -> Counts:
    """KONECT's second line, if there is one, is `% edges sources destinations`."""
    numbers = lines[1].removeprefix("%").split() if lines[1:] and lines[1][0] == "%" else []
    width = usual_width([row.cells for row in body])
    if len(numbers) != 3 or not all(map(_COUNT.fullmatch, numbers)) or width < 2:
        return Counts()
    edges, sources, destinations = map(int, numbers)
    is_bipartite = konect_kind(lines) == "bip"
    if not is_bipartite:
        sources = destinations = max(sources, destinations)
    extent = _Extent(ends(body[0].start, width), max(sources, destinations), to_the_end=True)
    rows = extent.rows + bool(extent.end_mark)
    if rows != edges:
        warn(f"{path}: line 2 says {counted(edges, 'edge')}, but {rows:,} follow")
    if rows != edges or extent.end_mark:
        return Counts(is_bipartite=is_bipartite)
    return extent.counts(0, (sources, destinations), is_bipartite)
