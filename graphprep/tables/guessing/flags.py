"""The recipe that `convert FILE` and its flags stand for."""

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from graphprep.recipe.schema import RECIPE_VERSION, TABLES_LAYOUT, Recipe
from graphprep.recipe.table_options import TableOptions, read_options_of, with_options
from graphprep.recipe.table_specs import ColumnSpec, EdgeTable, NodeTable, ReadOptions, Ref
from graphprep.runtime.doubts import Doubts, collecting
from graphprep.runtime.errors import GraphprepWarning, InputError, warn
from graphprep.tables.guessing import words
from graphprep.tables.guessing.column_roles import (
    called,
    draft_columns,
    looks_like_triples,
    ref_of,
    split_column,
)
from graphprep.tables.guessing.file_formats import format_of, open_rows
from graphprep.tables.guessing.id_columns import end_columns, end_entities, id_column
from graphprep.tables.locate import folder_of, relative_to
from graphprep.tables.readers.literals import folded
from graphprep.tables.readers.numpy_files import ArrayRows
from graphprep.tables.readers.rows import Rows
from graphprep.tables.readers.shards import expand

# A wider table without a header is more often a matrix than edges with features.
_WIDEST_BARE_EDGES = 8


def recipe_from_flags(paths: Sequence[Path], options: TableOptions) -> tuple[Recipe, Path]:
    """The recipe, and the folder that its paths start from."""
    folder = folder_of(paths[0])
    edges = _edges(folder, tuple(relative_to(folder, path) for path in paths), options)
    nodes = _nodes(folder, options)
    if nodes and edges.src_type != edges.dst_type:
        remedy = "Use a recipe, from `graphprep init`, to say which the node table is for."
        raise InputError("its edges join two node types", file=paths[0], remedy=remedy)
    ignore = options.get("ignore") or ()
    ignored = {folded(ignore)} if isinstance(ignore, str) else set(map(folded, ignore))
    kept = [name for table in (edges, *nodes) for name in table.columns]
    if unknown := ignored.difference(kept):
        known = ", ".join(kept) or "none"
        raise InputError(f"there is no column {min(unknown)!r} to ignore; there are: {known}")

    def without_ignored(table: Any) -> Any:
        return replace(table, columns={n: c for n, c in table.columns.items() if n not in ignored})

    recipe = Recipe(
        recipe_version=RECIPE_VERSION, name=name_for(paths[0]), layout=TABLES_LAYOUT,
        node_tables=tuple(map(without_ignored, nodes)), edge_tables=(without_ignored(edges),),
    )  # fmt: skip
    return with_options(recipe, options), folder


def _edges(folder: Path, patterns: tuple[str, ...], options: TableOptions) -> EdgeTable:
    refs = [options.get("src"), options.get("dst"), options.get("relation")]
    rows = peek(folder, patterns, read_options_of(options), refs)
    _warn_of_unlike_names(rows.files)
    if refs.count(None) == len(refs) and not rows.names:
        if looks_like_triples(rows):
            warn(f"{rows.name} looks like head, relation and tail; if it is, pass --relation 1")
        widest = 4 if len(rows.sample[0]) == 2 else _WIDEST_BARE_EDGES
        if rows.width > widest and not isinstance(rows, ArrayRows):
            raise InputError(
                f"it has {rows.width:,} columns and no header, like a "
                "matrix, and not an edge in each row",
                file=rows.name,
                remedy="If its first two columns are the ends, pass --src 0 --dst 1. Otherwise "
                "save it with numpy.save (an edge index) or scipy.sparse.save_npz (an adjacency).",
            )
    src, dst, relation = (None if ref is None else rows.position(ref) for ref in refs)
    table = draft_edges(rows, patterns, src, dst, relation_column=relation)
    types = options.get("src_type"), options.get("dst_type")
    if types.count(None) == 1:
        raise InputError("--src-type and --dst-type go together")
    if all(types):
        return replace(table, src_type=types[0], dst_type=types[1])
    kinds = end_entities(rows, *ends_of(table, rows))
    if kinds := kinds or (("left", "right") if rows.is_bipartite else None):
        warn(
            f"{rows.name} seems to join two kinds of node, but an ID names one node in either "
            f"column; to keep them apart, pass --src-type {kinds[0]} --dst-type {kinds[1]}"
        )
    return table


def _nodes(folder: Path, options: TableOptions) -> list[NodeTable]:
    path, id, count = options.get("nodes"), options.get("node_id"), options.get("num_nodes")
    if path is None:
        if id is not None:
            raise InputError("--node-id names a column of --nodes, which is not given")
        return [] if count is None else [NodeTable(count=count)]
    pattern, read_options = relative_to(folder, path), read_options_of(options)
    first = expand(folder, [pattern])[0]
    format = format_of(first, read_options).name
    if format in ("scipy", "Matrix Market") or first.suffix.lower() == ".npz":
        raise InputError("node features must be a table or a dense .npy", file=first)
    if format == "NumPy" and id in (None, "none"):
        return [NodeTable(columns={"feat": ColumnSpec(file=pattern)}, count=count)]
    rows = peek(folder, [pattern], read_options, [id])
    return [replace(draft_nodes(rows, pattern, id), count=count)]


def name_for(path: Path) -> str:
    whole = Path(os.path.normpath(path.absolute()))
    name = re.split(r"[.*?\[]", whole.name)[0] or whole.parent.name
    return re.sub(r"[^\w+ -]+", "_", name).strip("_+ -") or "graph"


def peek(
    folder: Path, patterns: Sequence[str], options: ReadOptions, refs: Sequence[Ref | None] = ()
) -> Rows:
    """Open a table without warnings. The conversion opens it again, and gives them then."""
    asked = [ref for ref in refs if isinstance(ref, str) and not ref.isdecimal() and ref != "none"]
    with (
        warnings.catch_warnings(action="ignore", category=GraphprepWarning),
        collecting(Doubts(quiet=True)),
    ):
        return open_rows(expand(folder, patterns), options, asked)


def draft_edges(
    rows: Rows, patterns: tuple[str, ...], src: int | None, dst: int | None, **others: int | None
) -> EdgeTable:
    """`others` gives the positions of further columns, by their keys in `EdgeTable`."""
    src, dst = end_columns(rows, src, dst, others.values())
    keys = _keys(rows, {"src": src, "dst": dst, **others}, of_nodes=False)
    if rows.shape and rows.shape[0] != rows.shape[1]:
        # A matrix that is not square has two node types.
        keys["src_type"], keys["dst_type"] = ("row", "column") if src == 0 else ("column", "row")
    return EdgeTable(files=patterns[0] if len(patterns) == 1 else patterns, **keys)


def ends_of(table: EdgeTable, rows: Rows) -> tuple[int, int]:
    return rows.position(table.src or 0), rows.position(table.dst or 0)


def draft_nodes(rows: Rows, pattern: str, id: Ref | None, typed: bool = False) -> NodeTable:
    positions: dict[str, int | None] = {}
    if id != "none":
        positions["id"] = id_column(rows) if id is None else rows.position(id)
    if typed:
        positions["type_column"] = called(rows, words.NODE_TYPES, positions.values())
    positions["split_column"] = split_column(rows, positions.values())
    return NodeTable(files=pattern, **_keys(rows, positions, of_nodes=True))


def _keys(rows: Rows, positions: Mapping[str, int | None], *, of_nodes: bool) -> dict[str, Any]:
    """The recipe's keys for a table with these key columns. All its other columns are kept."""
    keys = {key: ref_of(rows, at) for key, at in positions.items() if at is not None}
    return keys | {"columns": draft_columns(rows, set(positions.values()), of_nodes=of_nodes)}


def _warn_of_unlike_names(files: Sequence[Path]) -> None:
    """Shards differ in a number, a hash or a few letters, and not as `train` does from `test`."""
    stems = {words.FILE_WORDS.intersection(words.tokens(path.name)): path for path in files}
    if len(stems) > 1:
        first, second, *_ = sorted(path.name for path in stems.values())
        warn(
            f"{first} and {second} are read as parts of one edge table; "
            "`graphprep init` drafts a recipe that tells them apart"
        )
