"""The recipe that `convert FILE` and its flags stand for."""

import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from graphprep.errors import GraphprepWarning, InputError, warn
from graphprep.recipe import RECIPE_VERSION, Recipe
from graphprep.sources.tables import words
from graphprep.sources.tables.drafting.tables import (
    called,
    draft_columns,
    id_column,
    looks_like_triples,
    ref_of,
    split_column,
)
from graphprep.sources.tables.formats.detect import format_of, open_rows
from graphprep.sources.tables.formats.files import expand
from graphprep.sources.tables.formats.rows import Rows
from graphprep.sources.tables.locate import folder_of, relative_to
from graphprep.sources.tables.opened import end_columns
from graphprep.table_options import TableOptions, spelling_of, with_options
from graphprep.table_recipe import ColumnSpec, EdgeTable, NodeTable, Ref, Spelling

# The node types of a matrix that is not square.
ROW_TYPE, COLUMN_TYPE = "row", "column"


def recipe_from_flags(paths: Sequence[Path], options: TableOptions) -> tuple[Recipe, Path]:
    """With the folder that its paths start from."""
    folder, spelling = folder_of(paths[0]), spelling_of(options)
    patterns = tuple(relative_to(folder, path) for path in paths)
    src, dst, relation = options.get("src"), options.get("dst"), options.get("relation")
    rows = peek(folder, patterns, spelling, [src, dst, relation])
    _warn_of_unlike_names(rows.files)
    if (src, dst, relation) == (None, None, None) and not rows.names and looks_like_triples(rows):
        warn(f"{rows.name} looks like head, relation and tail; if it is, pass --relation 1")
    edges = draft_edges(
        rows, patterns, *(None if r is None else rows.position(r) for r in (src, dst, relation))
    )
    nodes, count = [], options.get("num_nodes")
    if (path := options.get("nodes")) is not None:
        table = draft_nodes(folder, relative_to(folder, path), spelling, options.get("node_id"))
        nodes.append(msgspec.structs.replace(table, count=count))
    elif options.get("node_id") is not None:
        raise InputError("--node-id names a column of --nodes, which is not given")
    elif count is not None:
        nodes.append(NodeTable(count=count))
    if nodes and edges.src_type:
        remedy = "Use a recipe, from `graphprep init`, to say which the node table is for."
        raise InputError(
            "a matrix that is not square has two node types", file=rows.name, remedy=remedy
        )
    recipe = Recipe(
        recipe_version=RECIPE_VERSION, name=name_for(paths[0]), layout="tables",
        node_tables=tuple(nodes), edge_tables=(edges,),
    )  # fmt: skip
    return with_options(recipe, options), folder


def name_for(path: Path) -> str:
    whole = Path(os.path.normpath(path.absolute()))
    name = re.split(r"[.*?\[]", whole.name)[0] or whole.parent.name
    return re.sub(r"[^\w+ -]+", "_", name).strip("_+ -") or "graph"


def peek(
    folder: Path, patterns: Sequence[str], spelling: Spelling, refs: Sequence[Ref | None] = ()
) -> Rows:
    """Without warnings: the conversion opens the files again, and gives them then."""
    asked = [ref for ref in refs if isinstance(ref, str) and not ref.isdecimal()]
    with warnings.catch_warnings(action="ignore", category=GraphprepWarning):
        return open_rows(expand(folder, patterns), spelling, asked)


def draft_edges(
    rows: Rows,
    patterns: tuple[str, ...],
    src: int | None,
    dst: int | None,
    relation: int | None,
    **more: int | None,
) -> EdgeTable:
    """`more` has further columns of `EdgeTable`."""
    src, dst = end_columns(rows, src, dst, [relation, *more.values()])
    positions = {"src": src, "dst": dst, "relation_column": relation, **more}
    keys: dict[str, Any] = {
        key: ref_of(rows, at) for key, at in positions.items() if at is not None
    }
    if rows.shape and rows.shape[0] != rows.shape[1]:
        keys["src_type"], keys["dst_type"] = (ROW_TYPE, COLUMN_TYPE)[:: 1 if src == 0 else -1]
    columns = draft_columns(rows, set(positions.values()), of_nodes=False)
    return EdgeTable(files=patterns[0] if len(patterns) == 1 else patterns, columns=columns, **keys)


def draft_nodes(
    folder: Path, pattern: str, spelling: Spelling, id: Ref | None, typed: bool = False
) -> NodeTable:
    if format_of(expand(folder, [pattern])[0], spelling.encoding) == "NumPy" and id is None:
        return NodeTable(columns={"feat": ColumnSpec(file=pattern)})
    rows = peek(folder, [pattern], spelling, [id])
    positions = {
        "id": id_column(rows) if id is None else None if id == "none" else rows.position(id)
    }
    if typed:
        positions["type_column"] = called(rows, words.NODE_TYPES, positions.values())
    positions["split_column"] = split_column(rows, positions.values())
    keys: dict[str, Any] = {
        key: ref_of(rows, at) for key, at in positions.items() if at is not None
    }
    return NodeTable(
        files=pattern, columns=draft_columns(rows, set(positions.values()), of_nodes=True), **keys
    )


def _warn_of_unlike_names(files: Sequence[Path]) -> None:
    """Shards differ in a number, a hash or a few letters."""
    stems = {
        frozenset(words.tokens(path.name.split(".")[0])) & words.FILE_WORDS: path for path in files
    }
    if len(stems) > 1:
        first, second, *_ = sorted(path.name for path in stems.values())
        warn(
            f"{first} and {second} are read as parts of one edge table; `graphprep "
            "init` drafts a recipe that tells them apart"
        )
