"""Which columns hold the IDs, where the user has not said."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import filterfalse, islice

from graphprep.runtime.doubts import doubt
from graphprep.runtime.errors import InputError
from graphprep.tables.guessing import neo4j, words
from graphprep.tables.guessing.column_evidence import (
    ENOUGH_ROWS,
    avoids_loops,
    cells,
    counts_rows,
    has_values,
    holds_dates,
    holds_fractions,
    holds_unix_times,
    integers,
    name_words,
    never_falls,
    numbers,
    overlap,
    repeats,
    ticks,
)
from graphprep.tables.readers.rows import Rows

_ABOUT_NODES = words.IDS | words.ENTITIES | {"name", "key", "entity"}
_END_WORDS = frozenset(("src", "source", "dst", "target"))
_LETTER_PAIRS = (("i", "j"), ("u", "v"), ("s", "t"), ("h", "t"), ("row", "col"), ("a", "b"))
# A column that is named with these words alone describes an edge, and is not one of its ends.
_ABOUT_EDGES = words.RELATIONS | {
    *("time", "timestamp", "stamp", "ts", "date", "datetime", "year", "created", "at", "unix"),
    *("weight", "rating", "score", "label", "type", "split", "edge", "graph"),
}
# These may be nodes all the same, as a record label is.
_MAY_BE_NODES = frozenset(("label", "type", "graph"))
_LOOSE_PAIRS = (("orig", "dest"), ("sender", "recipient"), ("sender", "receiver"))
# Two columns that share more of their values than this hold one kind of thing.
_ALIKE = 0.25
_NUMBERING = frozenset(("id", "idx", "index", "no", "nr", "num", "number", "row", "line"))


def id_column(rows: Rows) -> int:
    """The column of a node table that holds the IDs."""
    if stated := neo4j.marked(rows, "ID"):
        return stated[0]
    free = [at for at in range(rows.width) if has_values(rows, at)] or [0]
    for at in free:
        own = name_words(rows, at)
        if own and set(own) <= words.IDS:
            return at
    index = rows.index_column
    if index is None and free[0] == 1 and cells(rows, 0):
        index = 0
    if index is None or index in free:
        return free[0] if index is None else index
    # An unnamed index holds IDs, unless it only counts rows that have better ones.
    names_nodes = (words.ENTITIES | {"id", "name", "key"}).intersection(name_words(rows, free[0]))
    is_counter = all(map(str.isdecimal, cells(rows, index)))
    return free[0] if is_counter and names_nodes and not repeats(rows, free[0]) else index


def id_column_holding(rows: Rows, ends: Collection[str]) -> int:
    """Of several columns of IDs, the one that has some of the edges' ends."""
    usual = id_column(rows)
    others = (
        at for at in range(rows.width) if "id" in name_words(rows, at) and not repeats(rows, at)
    )
    found = (at for at in (usual, *others) if any(cell in ends for cell in cells(rows, at)))
    # The first rows of a long table may lack those ends by chance.
    chosen = next(found, usual)
    shared = sum(cell in ends for cell in cells(rows, chosen))
    return chosen if 4 * shared > min(len(ends), len(rows.sample[chosen])) >= ENOUGH_ROWS else usual


def named_ends(rows: Rows, free: Collection[int]) -> tuple[int, int] | None:
    """Two names that differ only as `from` does from `to`."""
    starts, ends = neo4j.marked(rows, "START_ID"), neo4j.marked(rows, "END_ID")
    if starts and ends and starts[0] in free and ends[0] in free:
        return starts[0], ends[0]
    return _pair_named(rows, free, (*words.END_PAIRS, ("x", "y")))


def _pair_named(
    rows: Rows, free: Collection[int], pairs: Sequence[tuple[str, str]]
) -> tuple[int, int] | None:
    """The first pair whose names say nothing else than that they are nodes."""
    found = _pairs_named(rows, free, pairs)
    return next((pair for pair, rest in found if rest <= _ABOUT_NODES), None)


def _pairs_named(
    rows: Rows, free: Collection[int], pairs: Sequence[tuple[str, str]]
) -> Iterator[tuple[tuple[int, int], set[str]]]:
    """Each pair comes with the words that its names share."""
    names = {tuple(name_words(rows, at)): at for at in sorted(free, reverse=True)}
    for source, target in pairs:
        for own, at in sorted(names.items(), key=lambda item: item[1]):
            partner = tuple(target if word == source else word for word in own)
            is_pair = source in own and partner in names and own not in (("start",), ("x",))
            if is_pair and not holds_dates(rows, at):
                yield (at, names[partner]), set(own) - {source}


def _loosely_named_ends(
    rows: Rows, free: Collection[int], first: int, second: int
) -> tuple[int, int] | None:
    """A pair such as `from_address` and `to_address`, unless the first two will do as well."""
    if overlap(rows, first, second) > _ALIKE or _are_twins(rows, first, second):
        return None
    if _names_nodes(rows, first) and _names_nodes(rows, second) and repeats(rows, first):
        return None
    for pair, rest in _pairs_named(rows, free, (*words.END_PAIRS, *_LOOSE_PAIRS)):
        is_measure = holds_fractions(rows, pair[0]) or holds_unix_times(rows, pair[0])
        if rest.isdisjoint(_ABOUT_EDGES) and not is_measure:
            return None if set(pair) == {first, second} else pair
    return None


def end_columns(
    rows: Rows, src: int | None, dst: int | None, taken: Collection[int | None]
) -> tuple[int, int]:
    """An end that is not given is the column named like one, or else the first that can be one."""
    usable = [at for at in range(rows.width) if at not in taken and has_values(rows, at)]
    free = [at for at in usable if at not in (src, dst)]
    missing = (src, dst).count(None)
    if len(free) < missing:
        cause = f"edges need a source and a destination, but it is read as {rows.description}"
        remedy = "If its columns are separated in another way, pass --separator."
        raise InputError(cause, file=rows.name, remedy=remedy)
    if missing == 2:
        return _likeliest_ends(rows, free)
    if missing:
        pair = named_ends(rows, usable) or ()
        if src in pair or dst in pair:
            free = [at for at in pair if at in free]
        likely = next(filterfalse(partial(_describes_edges, rows), free), free[0])
        plain, other = (
            (at if src is None else src, at if dst is None else dst) for at in (free[0], likely)
        )
        return _chosen(rows, plain, other)
    assert src is not None and dst is not None
    if src == dst:
        cause = f"{rows.label(src)} is both the source and the destination"
        raise InputError(cause, file=rows.name)
    return src, dst


def _describes_edges(rows: Rows, column: int) -> bool:
    own = set(name_words(rows, column))
    is_named_so = bool(own & _ABOUT_EDGES) and own <= _ABOUT_EDGES | _NUMBERING
    return is_named_so or bool(own & words.RELATIONS) or holds_dates(rows, column)


def _likeliest_ends(rows: Rows, free: Sequence[int]) -> tuple[int, int]:
    if rows.shape:
        return named_ends(rows, free) or (free[0], free[1])
    if len(free) == 2:
        return named_ends(rows, free) or _only_ends(rows, free[0], free[1])
    # `user,label,rating` joins users to labels, so names cannot rule out all but one column.
    possible = list(islice(filterfalse(partial(_describes_edges, rows), free), 3))
    if len(possible) < 2:
        possible = list(free)
    first, second, *others = possible
    if pair := named_ends(rows, free):
        # `user,item,from,to` may give the years of each edge.
        are_nodes = all(_names_nodes(rows, at) and repeats(rows, at) for at in (first, second))
        are_nodes |= _are_twins(rows, first, second)
        if are_nodes and {first, second}.isdisjoint(pair) and not neo4j.marked(rows, "START_ID"):
            _doubt_ends(rows, pair, (first, second))
        return pair
    if pair := _loosely_named_ends(rows, free, first, second):
        return _chosen(rows, (free[0], free[1]), pair, are_paired=True)
    pair = _ends_among(rows, first, second, others[0]) if others else (first, second)
    return _chosen(rows, (free[0], free[1]), pair)


def _ends_among(rows: Rows, first: int, second: int, third: int) -> tuple[int, int]:
    if _are_twins(rows, first, second):
        return first, second
    if _are_twins(rows, second, third) or _may_lead(rows, first, second, third):
        return second, third
    if holds_fractions(rows, second) and not holds_fractions(rows, first):
        return first, third
    return first, second


def _chosen(
    rows: Rows, plain: tuple[int, int], other: tuple[int, int], *, are_paired: bool = False
) -> tuple[int, int]:
    """The first columns are the ends, unless the file settles that `other` are."""
    if plain == other or _is_settled(rows, plain, other, are_paired):
        return other
    _doubt_ends(rows, plain, other)
    return plain


def _is_settled(
    rows: Rows, plain: tuple[int, int], other: tuple[int, int], are_paired: bool
) -> bool:
    """`other` must look like ends, and the columns that they pass over must not."""
    passed = [at for at in plain if at not in other]
    if all(words.RELATIONS.intersection(name_words(rows, at)) for at in passed):
        return True
    are_twins, named = _are_twins(rows, *other), [_names_nodes(rows, at) for at in other]
    if all(_describes_edges(rows, at) for at in passed):
        if any(_MAY_BE_NODES.issuperset(name_words(rows, at) or [""]) for at in passed):
            return are_twins
        # Small counts share their values with IDs, so `user` and `count` are not alike.
        are_alike = not any(named) and overlap(rows, *other) > _ALIKE
        return are_paired or are_twins or all(named) or are_alike
    if passed != [first := plain[0]]:
        return False
    if _numbers_rows(rows, first):
        return are_paired or are_twins or all(named)
    if _names_nodes(rows, first):
        return False
    # A list of contacts has a time, and then two people who are never the same.
    if ticks(rows, first) and overlap(rows, *other) > 2 * _ALIKE and avoids_loops(rows, *other):
        return True
    return (are_twins and never_falls(rows, first)) or (
        (are_twins or are_paired) and not repeats(rows, first)
    )


def _numbers_rows(rows: Rows, column: int) -> bool:
    own = name_words(rows, column)
    return bool(own) and _NUMBERING.issuperset(own) and counts_rows(rows, column)


def _only_ends(rows: Rows, first: int, second: int) -> tuple[int, int]:
    amounts = [at for at in (first, second) if any(n % 1 > 0 for n in numbers(rows, at))]
    if len(amounts) == 1:
        doubt(
            f"{rows.label(amounts[0])} is read as IDs (--src {first} --dst {second}), but it "
            "holds fractions, so the table may lack one end of its edges",
            file=rows.name,
        )
    return first, second


def _names_nodes(rows: Rows, column: int) -> bool:
    # A name in one letter case, such as USERID, is one word.
    return any(
        word.removesuffix("id") in {*_ABOUT_NODES, *_END_WORDS, ""}
        for word in name_words(rows, column)
    )


def _are_twins(rows: Rows, one: int, other: int) -> bool:
    """They are named as `i` and `j` are, or `node1` and `node2`."""
    same_words = name_words(rows, one) == name_words(rows, other)
    if same_words and _names_nodes(rows, one):
        return True
    is_lettered = _pair_named(rows, (one, other), _LETTER_PAIRS) == (one, other)
    return is_lettered and not holds_fractions(rows, other)


def _may_lead(rows: Rows, first: int, second: int, third: int) -> bool:
    """Whether the first column may be a time or a row's number, with the ends after it."""
    if holds_fractions(rows, third):
        return False
    if _numbers_rows(rows, first):
        # An `id` is as often the source, as in `id,parent,depth`.
        are_named = _names_nodes(rows, second) and _names_nodes(rows, third)
        if are_named or name_words(rows, first) != ["id"]:
            return True
    if holds_fractions(rows, first):
        return True
    if holds_unix_times(rows, first) and not _names_nodes(rows, first):
        return not holds_unix_times(rows, second)
    if holds_unix_times(rows, third):
        return False
    ours, theirs = overlap(rows, first, second), overlap(rows, second, third)
    is_long = len(rows.sample[first]) >= ENOUGH_ROWS
    if is_long and not repeats(rows, first) and rows.names:
        return (_names_nodes(rows, second) and _names_nodes(rows, third)) or theirs > 2 * ours
    if counts_rows(rows, first):
        return theirs > 2 * ours or (is_long and len(set(integers(rows, third))) >= ENOUGH_ROWS)
    if not never_falls(rows, first) or theirs <= max(_ALIKE, 4 * ours):
        return False
    return _lies_outside(rows, first, second)


def _lies_outside(rows: Rows, first: int, second: int) -> bool:
    """The first sources of a sorted file never fall either, but they lie among its destinations."""
    times, ends = numbers(rows, first), numbers(rows, second)
    return not ends or not min(ends) <= times[len(times) // 2] <= max(ends)


def _doubt_ends(rows: Rows, taken: tuple[int, int], other: tuple[int, int]) -> None:
    source, target, first, second = map(rows.label, (*taken, *other))
    doubt(
        f"edges are read from {source} to {target} (--src {taken[0]} --dst {taken[1]}), but they "
        f"may run from {first} to {second} (--src {other[0]} --dst {other[1]})",
        file=rows.name,
    )
