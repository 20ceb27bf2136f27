"""Whether a text file is an adjacency list, a METIS graph or a DIMACS graph."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path

from graphprep.recipe.table_specs import EdgeRowOptions, EdgeTable, ReadOptions, are_columns
from graphprep.runtime.doubts import doubt
from graphprep.runtime.errors import InputError, LimitError
from graphprep.runtime.wording import excerpt
from graphprep.tables.readers.adjacency_lists import AdjacencyListRows, ListLayout
from graphprep.tables.readers.dialect import SEPARATORS, WHITESPACE
from graphprep.tables.readers.dimacs import PROBLEM, DimacsRows
from graphprep.tables.readers.line_blocks import inner_suffix, line_blocks
from graphprep.tables.readers.metis import MetisHeader, MetisRows
from graphprep.tables.readers.rows import SAMPLE_ROWS, FileFormat, Rows

_FEWEST_LINES, _MOST_LINES = 8, 2 * SAMPLE_ROWS
# Fewer lines than these may answer each other by chance.
_MANY_LINES = 20
# Between integers, any of these parts two fields, as in `1: 2, 3`.
_BETWEEN_INTEGERS = " ,;:"
_METIS_SUFFIXES = (".metis", ".mgraph")
_DIMACS_ROW = re.compile(r"([aen]|\d+)\s+\d+\b")
_INTEGERS = re.compile(r"[\d\s,;:]*", re.ASCII)
_SPACED_INTEGERS = re.compile(r"[\d\s]*", re.ASCII)


def leading_lines(path: Path, options: ReadOptions) -> tuple[list[str], bool]:
    """The first lines, and whether they are all. A line too long is left to the file's reader."""
    lines: list[str] = []
    with suppress(LimitError):
        for block in line_blocks(path, options, 2**19):
            if len(lines) >= _FEWEST_LINES:
                return lines, False
            lines += block.text.split("\n", _MOST_LINES)
            if len(lines) > _MOST_LINES:
                return lines[:_MOST_LINES], False
        return lines, True
    return lines, False


def has_end_columns(options: ReadOptions) -> bool:
    if isinstance(options, EdgeTable):
        return are_columns(options.src, options.dst)
    return isinstance(options, EdgeRowOptions)


def doubt_rows(path: Path, what: str, format: str) -> None:
    doubt(
        f"each row is read as an edge, which --format text confirms; but it looks like {what}, "
        f"and if it is one, pass --format {format}",
        file=path,
    )


def _mutual(neighbours: dict[str, set[str]]) -> list[bool]:
    """For each edge between two nodes that have a line: whether the other end lists it too."""
    return [
        other != node and node in neighbours[other]
        for node, others in neighbours.items()
        for other in others
        if other in neighbours
    ]


def _is_dimacs(path: Path, options: ReadOptions) -> bool:
    """Below a `p` line that is skipped, it is a table like any other."""
    stripped = (line.strip() for line in leading_lines(path, options)[0])
    match list(islice((line for line in stripped if line and line[0] != "c"), 2)):
        case [problem, first] if PROBLEM.fullmatch(problem) and _DIMACS_ROW.match(first):
            if not has_end_columns(options):
                return True
            doubt_rows(path, "a DIMACS graph", "dimacs")
    return False


def _is_metis(path: Path, options: ReadOptions) -> bool:
    """Lines of one length are a table too, which they stay if they are few or the options ask."""
    if not _fits_metis(path, options):
        return False
    lines = (line.split() for line in leading_lines(path, options)[0])
    header, *rows = (row for row in lines if row and not row[0].startswith("%"))
    widths = set(map(len, rows))
    if len(widths) != 1 or inner_suffix(path) in _METIS_SUFFIXES:
        return True
    is_asked = has_end_columns(options) or options.skip_rows is not None
    if widths == {len(header)} and (is_asked or len(rows) < _MANY_LINES):
        doubt_rows(path, "a METIS graph", "metis")
        return False
    return True


def _fits_metis(path: Path, options: ReadOptions) -> bool:
    """An edge list may also begin with `n m`, but its lines do not answer each other."""
    lines, is_whole = leading_lines(path, options)
    lines = [line for line in lines if not line.lstrip().startswith("%")]
    start = next((at for at, line in enumerate(lines) if line.strip()), None)
    if start is None or not (header := MetisHeader.parse(lines[start])):
        return False
    if inner_suffix(path) in _METIS_SUFFIXES:
        return True
    first, step = len(header.node_columns), header.fields_per_edge
    listed = [line.split()[first::step] for line in lines[start + 1 :]]
    if not any(listed) or not _SPACED_INTEGERS.fullmatch(" ".join(map(" ".join, listed))):
        return False
    mutual = _mutual({str(node): set(own) for node, own in enumerate(listed, 1)})
    is_ragged = len({len(own) for own in listed if own}) > 1
    # In a file with such a name, the reader reports counts that are wrong.
    is_named = inner_suffix(path) == ".graph"
    if is_named and is_ragged and all(mutual):
        return True
    if any(listed[header.nodes :]):
        return False
    if is_whole and not is_named and sum(map(len, listed)) != 2 * header.edges:
        return False
    if is_named and is_ragged:
        return True
    return all(mutual) and (bool(mutual) or is_ragged)


def _list_layout(path: Path, options: ReadOptions) -> tuple[ListLayout, list[list[str]], bool]:
    """The layout, the fields of the first lines that have any, and whether those are all."""
    lines, is_whole = leading_lines(path, options)
    comment: str = options.comment or ("%" if lines and lines[0].startswith("%") else "#")
    if comment == "none":
        comment = ""
    text = "\n".join(line for line in lines if not (comment and line.lstrip().startswith(comment)))
    if given := options.separator:
        separators = (SEPARATORS | {"\\t": "\t", "space": WHITESPACE}).get(given, given)
    elif _INTEGERS.fullmatch(text):
        separators = _BETWEEN_INTEGERS
    else:
        separators = next((s for s in "\t," if s in text and "(" not in text), WHITESPACE)
    between = re.compile("[{}]".format(re.escape(separators.replace(WHITESPACE, " \t"))))
    split = (filter(None, map(str.strip, between.split(line))) for line in text.split("\n"))
    return ListLayout(options, separators, comment), list(filter(None, map(list, split))), is_whole


def _is_adjacency_list(path: Path, options: ReadOptions) -> bool:
    """Without the name: lines of integers, of many lengths, that each begin with another node."""
    lines = [line for line in leading_lines(path, options)[0] if not line.startswith(("#", "%"))]
    if options.header or not _SPACED_INTEGERS.fullmatch(" ".join(lines)):
        return False
    rows = list(filter(None, map(str.split, lines)))
    widths = Counter(map(len, rows))
    is_ragged = len(widths) > 2 and 3 * max(widths.values()) <= 2 * len(rows)
    return is_ragged and len(rows) > 4 and len({row[0] for row in rows}) == len(rows)


def is_named_adjacency_list(path: Path) -> bool:
    return inner_suffix(path) == ".adjlist"


def _open_adjacency_list(files: Sequence[Path], options: ReadOptions, _: Sequence[str]) -> Rows:
    path = files[0]
    layout, rows, is_whole = _list_layout(path, options)
    for field in (field for row in rows for field in row):
        if field.count("(") != field.count(")") or field.startswith("{"):
            remedy = (
                "Its IDs hold spaces, or its edges have attributes. Read it with networkx, "
                "and pass the graph to graphprep.convert in Python."
            )
            raise InputError(f"{excerpt(field)} cannot be a node's ID", file=path, remedy=remedy)
    if len(set(map(len, rows))) > 1 and all(row[1:2] == [str(len(row) - 2)] for row in rows):
        layout = replace(layout, has_degrees=True)
    neighbours = {row[0]: set(row[layout.first_neighbour :]) for row in rows}
    if all(field.isdecimal() for row in rows for field in row):
        _doubt_counts(path, options, rows, is_whole)
        mutual = _mutual(neighbours)
        has_types = isinstance(options, EdgeTable) and options.src_type
        is_from_networkx = any(
            line.startswith("# GMT ") for line in leading_lines(path, options)[0]
        )
        is_one_kind = is_from_networkx or (mutual and all(mutual))
        if not (has_types or is_one_kind or is_named_adjacency_list(path)):
            doubt(
                "it is read as an adjacency list of one kind of node, which --src-type node "
                "--dst-type node confirms; if each line is a user and that user's items, pass "
                "--src-type user --dst-type item",
                file=path,
            )
    elif layout.separators == WHITESPACE and not options.separator:
        # networkx gives each node one line, so other IDs are likely to be parts of names.
        has_strays = is_whole and len(files) == 1 and set().union(*rows) != neighbours.keys()
        if has_strays or len(neighbours) < len(rows):
            doubt(
                "every space is read as the end of an ID, but not every ID has one line of its "
                "own, so IDs with spaces may have been cut; put tabs between such IDs, or confirm "
                "the reading with --separator whitespace",
                file=path,
            )
    return AdjacencyListRows(files, layout)


def _doubt_counts(
    path: Path, options: ReadOptions, rows: Sequence[Sequence[str]], is_whole: bool
) -> None:
    """A first line of counts looks like a node, but breaks the order of the nodes below it."""
    if options.skip_rows is not None or len(rows) < 4 or len(rows[0]) > 2:
        return
    first, *nodes = (int(row[0][:19]) for row in rows)
    fits = first == len(nodes) if is_whole else first > len(nodes)
    if fits and first > nodes[0] and all(a < b for a, b in pairwise(nodes)):
        doubt(
            f"its first line, {excerpt(' '.join(rows[0]))}, is read as a node, which --skip-rows 0 "
            "confirms; if it holds counts, pass --skip-rows 1",
            file=path,
        )


ADJACENCY_LIST = FileFormat("adjacency list", _is_adjacency_list, _open_adjacency_list)
DIMACS = FileFormat(
    "DIMACS", _is_dimacs, lambda files, options, _: DimacsRows(files[0], options), has_shards=False
)
METIS = FileFormat(
    "METIS", _is_metis, lambda files, options, _: MetisRows(files[0], options), has_shards=False
)
