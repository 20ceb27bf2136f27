"""Which columns hold the IDs, where the user has not said."""

import re
from collections.abc import Collection

import pyarrow as pa

from graphprep.runtime.errors import InputError, warn
from graphprep.tables.guessing import words
from graphprep.tables.readers.rows import Rows


def cells(rows: Rows, column: int) -> list[str]:
    return [str(cell) for cell in rows.sample[column].to_pylist() if cell not in (None, "")]


def has_values(rows: Rows, column: int) -> bool:
    """A spreadsheet may leave empty columns beside the table, and pandas an unnamed index."""
    if rows.names:
        name = rows.names[column]
        return bool(name) and not name.startswith(("Unnamed: ", "__index"))
    return not pa.types.is_string(rows.sample[column].type) or bool(cells(rows, column))


def name_words(rows: Rows, column: int) -> list[str]:
    return words.tokens(rows.names[column]) if rows.names else []


def id_column(rows: Rows) -> int:
    """The column of a node table that holds the IDs."""
    free = [at for at in range(rows.width) if has_values(rows, at)] or [0]
    for at in free:
        own = name_words(rows, at)
        # Neo4j marks the column with `:ID`.
        if (own and set(own) <= words.IDS) or re.search(r":ID\b", rows.label(at)):
            return at
    index = rows.index_column
    if index is None and free[0] == 1 and cells(rows, 0):
        index = 0
    if index is None or index in free:
        return free[0] if index is None else index
    # An unnamed index holds IDs, unless it only counts rows that have better ones.
    first = cells(rows, free[0])
    names_nodes = (words.ENTITIES | {"id", "name", "key"}).intersection(name_words(rows, free[0]))
    is_counter = all(map(str.isdecimal, cells(rows, index)))
    return free[0] if is_counter and names_nodes and len(set(first)) == len(first) else index


def named_ends(rows: Rows, free: Collection[int]) -> tuple[int, int] | None:
    """Two names that differ only as `from` does from `to`."""
    names = {tuple(name_words(rows, at)): at for at in sorted(free, reverse=True)}
    for source, target in words.END_PAIRS:
        for own, at in sorted(names.items(), key=lambda item: item[1]):
            partner = tuple(target if word == source else word for word in own)
            about_nodes = set(own) - {source} <= words.IDS | words.ENTITIES | {"name", "key"}
            if source in own and partner in names and about_nodes and own != ("start",):
                return at, names[partner]
    return None


def end_columns(
    rows: Rows, src: int | None, dst: int | None, taken: Collection[int | None]
) -> tuple[int, int]:
    """An end that is not given is the column named like one, or else the first free column."""
    usable = [at for at in range(rows.width) if at not in taken and has_values(rows, at)]
    free = [at for at in usable if at not in (src, dst)]
    if None in (src, dst) and (pair := named_ends(rows, usable)):
        if src is None and dst is None and min(pair) not in free[:2]:
            first, second, source, target = map(rows.label, (*free[:2], *pair))
            warn(
                f"{rows.name}: edges are read from {source} to {target}, and not from {first} to "
                f"{second}; --src and --dst settle it"
            )
        if {src, dst} - {None} <= set(pair):
            free = [at for at in pair if at not in (src, dst)]
    if len(free) < (src, dst).count(None):
        cause = f"edges need a source and a destination, but it is read as {rows.description}"
        remedy = "If its columns are separated in another way, pass --separator."
        raise InputError(cause, file=rows.name, remedy=remedy)
    src = free.pop(0) if src is None else src
    dst = free.pop(0) if dst is None else dst
    if src == dst:
        cause = f"{rows.label(src)} is both the source and the destination"
        raise InputError(cause, file=rows.name)
    return src, dst


def end_entities(rows: Rows, src: int, dst: int) -> tuple[str, str] | None:
    """Two kinds of node, where the header says so as `userId,movieId` does."""
    source, target = (words.ENTITIES.intersection(name_words(rows, at)) for at in (src, dst))
    return (min(source), min(target)) if source and target and source.isdisjoint(target) else None
