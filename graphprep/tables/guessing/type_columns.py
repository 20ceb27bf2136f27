"""The node types and relations that an edge table states, or seems to have."""

import re
from collections.abc import Collection

from graphprep.runtime.doubts import doubt
from graphprep.tables.guessing import neo4j, words
from graphprep.tables.guessing.column_evidence import (
    ENOUGH_ROWS,
    cells,
    fills_two_ranges,
    has_values,
    holds_dates,
    holds_reverses,
    holds_unix_times,
    integers,
    is_constant,
    name_words,
    never_falls,
    numbers,
    overlap,
    repeats,
)
from graphprep.tables.guessing.column_kinds import kind_of
from graphprep.tables.guessing.column_roles import called
from graphprep.tables.guessing.id_columns import named_ends
from graphprep.tables.readers.rows import Rows

# These name the part that a node plays in an edge, and not its kind.
_PARTS = frozenset(word for pair in words.END_PAIRS for word in pair) | {
    *("buyer", "seller", "child", "parent", "cited", "citing", "employee", "manager", "friend"),
    *("follower", "followee", "followed", "following", "sender", "receiver", "recipient"),
    *("left", "right", "neighbor", "neighbour", "other", "caller", "callee", "payer", "payee"),
}
_TYPE_WORDS = frozenset(("type", "ntype", "label", "kind"))
_DIRECTIONS = frozenset(("directed", "undirected"))
# OpenKE's files hold head, tail and relation.
_OPENKE = re.compile(r"(train|valid|test|triple)2id\.")


def end_type_columns(rows: Rows, ends: tuple[int, int], free: Collection[int]) -> list[int]:
    """The two columns that are named after the ends, as `src_type` is after `src_id`, or none."""
    source, target = (set(name_words(rows, at)) for at in ends)
    found = []
    for marks in (source - target, target - source):
        for at in free:
            own = set(name_words(rows, at))
            is_about_it = own & marks and own <= source | target | words.IDS | _TYPE_WORDS
            # Labels are more often classes to learn.
            if is_about_it and own & (_TYPE_WORDS - {"label"}):
                found.append(at)
                break
    return found if len(set(found)) == 2 else []


def needs_end_types(rows: Rows, ends: tuple[int, int], types: Collection[int]) -> bool:
    """Whether the ends share IDs but no type. Otherwise types may only describe nodes or edges."""
    return bool(overlap(rows, *ends)) and not overlap(rows, *types)


def stated_end_types(rows: Rows, src: int, dst: int) -> tuple[str, str] | None:
    """Two kinds of node, where the file itself says so."""
    if rows.shape and rows.shape[0] != rows.shape[1]:
        return ("row", "column") if src == 0 else ("column", "row")
    source, target = (_stated_type(rows, at) for at in (src, dst))
    if source != target and (neo4j.marked(rows, "START_ID") or (source and target)):
        return source or "node", target or "node"
    if rows.is_bipartite:
        return end_entities(rows, src, dst) or (
            ("left", "right") if src < dst else ("right", "left")
        )
    return None


def _stated_type(rows: Rows, column: int) -> str | None:
    """Neo4j writes `:START_ID(Person)`, and LDBC `Person.id`."""
    dotted = re.fullmatch(r"([A-Z][a-z]\w*)\.id", rows.names[column]) if rows.names else None
    return dotted[1] if dotted else neo4j.id_space(rows, column)


def end_entities(rows: Rows, src: int, dst: int) -> tuple[str, str] | None:
    """Two kinds of node, where the header suggests them as `userId,movieId` does."""
    source, target = (words.ENTITIES.intersection(name_words(rows, at)) for at in (src, dst))
    return (min(source), min(target)) if source and target and source.isdisjoint(target) else None


def likely_end_types(rows: Rows, src: int, dst: int) -> tuple[str, str] | None:
    """Two kinds of node whose IDs may clash."""
    if rows.shape or rows.is_undirected or rows.stated_ids:
        return None
    if not (overlap(rows, src, dst) or (integers(rows, src) and integers(rows, dst))):
        return None
    if not rows.names:
        if _holds_ratings(rows, {src, dst}):
            return "user", "item"
        is_text = rows.decimal is not None
        return ("left", "right") if is_text and fills_two_ranges(rows, src, dst) else None
    source, target = (name_words(rows, at) for at in (src, dst))
    are_ids = all(len(own) == 2 and own[1] == "id" and len(own[0]) > 2 for own in (source, target))
    if are_ids and source != target and (_PARTS | words.IDS).isdisjoint((source[0], target[0])):
        return source[0], target[0]
    return end_entities(rows, src, dst)


def _holds_ratings(rows: Rows, ends: Collection[int]) -> bool:
    """MovieLens and its like have a user, an item, one to five stars and a time."""
    others = [at for at in range(rows.width) if at not in ends]
    if not others or not (stars := numbers(rows, others[0])):
        return False
    if any(word.startswith("rating") for word in words.tokens(rows.files[0].name)):
        return True
    is_timed = len(others) == 2 and holds_unix_times(rows, others[1])
    return is_timed and min(stars) >= 0 and 1 < max(stars) <= 5


def stated_relation_column(rows: Rows) -> int | None:
    """The column of relations, where the file leaves no other reading."""
    if stated := neo4j.marked(rows, "TYPE"):
        return stated[0]
    if rows.names or rows.shape or rows.width < 3 or not has_values(rows, 1):
        return None
    if rows.width == 3 and _OPENKE.match(rows.files[0].name):
        return 2
    if _is_n_triples(rows):
        return 1
    return 1 if _has_middle_words(rows) and overlap(rows, 0, 2) else None


def _is_n_triples(rows: Rows) -> bool:
    return rows.width == 4 and not rows.names and set(cells(rows, 3)) == {"."}


def _has_middle_words(rows: Rows) -> bool:
    # A few numbers after them are ratings, even if some users have the same numbers.
    if kind_of(rows, 2) == "number" and len(set(cells(rows, 2))) < ENOUGH_ROWS:
        return False
    return kind_of(rows, 1) == "text" and not (overlap(rows, 0, 1) or overlap(rows, 1, 2))


def likely_relation_column(rows: Rows, free: Collection[int]) -> int | None:
    """`free` are the columns that have no role."""
    if rows.shape or rows.width < 3:
        return None
    if rows.names:
        named = called(rows, words.RELATION_COLUMNS, set(range(rows.width)).difference(free))
        if named is None:
            named = next((at for at in free if _may_name_relations(rows, at)), None)
        is_between = rows.width == 3 and 1 in free and named_ends(rows, (0, 2)) is not None
        if named is None and is_between and kind_of(rows, 1) == "text" and repeats(rows, 1):
            return 1
        return 1 if [name.lower() for name in rows.names[:3]] == ["h", "r", "t"] else named
    if not has_values(rows, 1) or holds_dates(rows, 2) or holds_unix_times(rows, 2):
        return None
    if 0 in free and len(set(cells(rows, 0))) < ENOUGH_ROWS <= len(rows.sample[0]):
        return 0
    middles, lasts = (len(set(cells(rows, at))) for at in (1, 2))
    if _has_middle_words(rows) and (4 * middles < lasts or overlap(rows, 0, 2)):
        return 1
    joins_last = overlap(rows, 0, 2) > 2 * overlap(rows, 0, 1)
    has_few_middles = (2 if joins_last else 4) * middles < lasts and lasts >= ENOUGH_ROWS
    # Edges in the order of their destinations have few of those in their first rows, too.
    if has_few_middles and integers(rows, 1) and integers(rows, 2) and not never_falls(rows, 1):
        return 1
    if rows.width > 3:
        return None
    if kind_of(rows, 2) == "text" and repeats(rows, 2):
        return 2
    return 2 if "counts on line" in rows.description and _numbers_from_zero(rows, 2) else None


def _may_name_relations(rows: Rows, column: int) -> bool:
    own = set(name_words(rows, column))
    if not own or not own <= words.RELATIONS | {"edge", "type", "name"} or own <= {"edge", "name"}:
        return False
    return kind_of(rows, column) == "text" and not _DIRECTIONS.issuperset(_lowered(rows, column))


def _lowered(rows: Rows, column: int) -> set[str]:
    return {cell.lower() for cell in cells(rows, column)}


def is_undirected(rows: Rows, ignored: Collection[str]) -> bool:
    """The file may say so at its top, or in each row, as Gephi's do in their column `Type`."""
    column = None if "type" in ignored else called(rows, ("type",))
    if column is None or "undirected" not in _lowered(rows, column):
        return rows.is_undirected
    ends = named_ends(rows, range(rows.width))
    if ends and is_constant(rows, column) and not holds_reverses(rows, *ends):
        return True
    doubt(
        f"{rows.label(column)} calls edges undirected, but each row is stored one way "
        "(--ignore type); to store all both ways, pass --ignore type --reverse-edges",
        file=rows.name,
    )
    return False


def _numbers_from_zero(rows: Rows, column: int) -> bool:
    return repeats(rows, column) and min(integers(rows, column), default=None) == 0


def doubt_relations(rows: Rows, free: Collection[int], may_move_ends: bool) -> None:
    """`free` are the columns that have no role."""
    column = likely_relation_column(rows, free)
    if column is None or not (column in free or may_move_ends):
        return
    if column not in free:
        doubt(
            f"edges are read from column 0 to column 1 (--relation none), but column {column} may "
            f"hold relations, between a head and a tail (--relation {column})",
            file=rows.name,
        )
    elif not is_constant(rows, column):
        doubt(
            f"all edges are of one type (--relation none), but {rows.label(column)} may hold "
            f"relations, each an edge type (--relation {column})",
            file=rows.name,
        )
