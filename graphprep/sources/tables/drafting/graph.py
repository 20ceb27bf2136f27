"""A recipe drafted from several files: which are nodes, which edges, and how they are joined."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from graphprep.errors import InputError, warn
from graphprep.recipe import RECIPE_VERSION, Recipe
from graphprep.sources.npy_table import NpyTable
from graphprep.sources.tables import words
from graphprep.sources.tables.drafting.flags import draft_edges, draft_nodes, name_for, peek
from graphprep.sources.tables.drafting.tables import (
    called,
    cells,
    id_column,
    looks_like_triples,
    split_column,
)
from graphprep.sources.tables.formats.detect import format_of
from graphprep.sources.tables.formats.files import expand
from graphprep.sources.tables.formats.rows import Rows
from graphprep.sources.tables.locate import relative_to
from graphprep.sources.tables.opened import named
from graphprep.sources.tree import file_on_disk
from graphprep.table_options import TableOptions, spelling_of, with_options
from graphprep.table_recipe import LABEL, ColumnSpec, EdgeTable, NodeTable, Splits

_NO_PART_OF_A_NAME = words.FILE_WORDS | {"part", "data", "table", "latest", "all", "raw", "graph"}


@dataclass(frozen=True)
class Draft:
    recipe: Recipe
    # By a table's first pattern.
    rows: dict[str, Rows]


def draft_recipe(paths: Sequence[Path], folder: Path, options: TableOptions) -> Draft:
    """Its paths start from `folder`."""
    spelling = spelling_of(options)
    nodes: list[NodeTable] = []
    edges: list[EdgeTable] = []
    lists, opened = {}, {}
    for pattern in _tables(paths, folder):
        found = _name_words(pattern)
        split = next((words.SPLITS[word] for word in found if word in words.SPLITS), None)
        if _is_node_array(folder, pattern, found) and not split:
            name = LABEL if {"label", "labels", "y"} & set(found) else "feat"
            nodes.append(NodeTable(columns={name: ColumnSpec(file=pattern)}))
            continue
        rows = opened[pattern] = peek(folder, [pattern], spelling)
        if split and rows.width == 1:
            lists[split] = pattern
        elif _holds_nodes(rows, found):
            nodes.append(draft_nodes(folder, pattern, spelling, None, typed=True))
        else:
            edges.append(_edge_table(rows, pattern, split))
    if not edges:
        raise InputError(
            "none of the files looks like a table of edges", remedy="Name the edges too."
        )
    edges.sort(key=lambda table: ("train", "valid", "test").index(table.split or "train"))
    nodes, edges = _with_types(nodes, edges, opened)
    recipe = Recipe(
        recipe_version=RECIPE_VERSION,
        name=name_for(paths[0] if len(paths) == 1 else paths[0].absolute().parent),
        layout="tables",
        node_tables=tuple(nodes),
        edge_tables=tuple(edges),
        splits=Splits(files=dict(lists)) if lists else None,
    )
    return Draft(with_options(recipe, options), opened)


def _tables(paths: Sequence[Path], folder: Path) -> list[str]:
    """Files whose names differ only in numbers are the shards of one table."""
    patterns = []
    for path in paths:
        given = relative_to(folder, path)
        files = expand(folder, [given])
        kinds = {
            (file.parent, frozenset(_name_words(file.name)) & words.FILE_WORDS) for file in files
        }
        prefixes = {re.split(r"\d", file.name)[0] for file in files}
        if path.is_dir() and (len(kinds) > 1 or len(prefixes) > 1):
            inside = Path(os.path.normpath(folder.resolve() / given))
            children = {path / file.relative_to(inside).parts[0] for file in files}
            patterns += _tables(sorted(children), folder)
        else:
            patterns.append(given)
    return patterns


def _name_words(pattern: str) -> list[str]:
    found = words.tokens(Path(pattern).name)
    return [word for word in found if word not in words.SUFFIXES] or words.tokens(
        Path(pattern).parent.name
    )


def _is_node_array(folder: Path, pattern: str, found: Sequence[str]) -> bool:
    path = expand(folder, [pattern])[0]
    if (
        format_of(path, "latin-1") != "NumPy"
        or path.suffix != ".npy"
        or words.EDGE_FILES.intersection(found)
    ):
        return False
    table = NpyTable(file_on_disk(path))
    is_pairs = (
        table.dtype is not None and table.dtype.kind in "iu" and 2 in (table.rows, *table.row_shape)
    )
    return not is_pairs or bool(words.NODE_FILES.intersection(found))


def _holds_nodes(rows: Rows, found: Sequence[str]) -> bool:
    if rows.shape or (named(rows, words.SOURCES) and named(rows, words.TARGETS)):
        return False
    if words.EDGE_FILES.intersection(found) or words.NODE_FILES.intersection(found):
        return not words.EDGE_FILES.intersection(found)
    if rows.width == 1:
        return True
    ids, second = cells(rows, id_column(rows)), cells(rows, 1)
    two_ids = len(named(rows, words.IDS)) > 1 or (rows.width == 2 and bool(set(ids) & set(second)))
    return len(set(ids)) == len(ids) and not two_ids and not looks_like_triples(rows)


def _edge_table(rows: Rows, pattern: str, split: str | None) -> EdgeTable:
    relation = called(rows, words.RELATION_COLUMNS)
    if relation is None and looks_like_triples(rows):
        relation = 1
    ends = {"src": words.SOURCES, "dst": words.TARGETS}
    more = {
        f"{end}_type_column": called(
            rows, [f"{word}{gap}type" for word in known for gap in ("", "_")]
        )
        for end, known in ends.items()
    }
    more["split_column"] = None if split else split_column(rows, ())
    return msgspec.structs.replace(
        draft_edges(rows, (pattern,), None, None, relation, **more), split=split
    )


def _with_types(
    nodes: list[NodeTable], edges: list[EdgeTable], opened: dict[str, Rows]
) -> tuple[list[NodeTable], list[EdgeTable]]:
    """Node types are named after their files, and found again in the edges' names or IDs."""
    patterns = [
        table.patterns or [s.file or "" for s in table.column_specs.values()] for table in nodes
    ]
    common = (
        set.intersection(*(set(_name_words(p[0])) for p in patterns)) if len(nodes) > 1 else set()
    )
    types = [
        "_".join(w for w in _name_words(p[0]) if w not in _NO_PART_OF_A_NAME | common)
        for p in patterns
    ]
    if len(set(types) - {""}) > 1:
        nodes = [
            table
            if table.type_column is not None
            else msgspec.structs.replace(table, type=type or "node")
            for table, type in zip(nodes, types, strict=True)
        ]
        edges = [_with_end_types(table, nodes, opened) for table in edges]
    plain = [table for table in edges if table.relation_column is None]
    names = [
        "_".join(w for w in _name_words(t.patterns[0]) if w not in _NO_PART_OF_A_NAME)
        for t in plain
    ]
    if len(set(names)) > 1:
        relations = {table.patterns: name or None for table, name in zip(plain, names, strict=True)}
        edges = [msgspec.structs.replace(t, relation=relations.get(t.patterns)) for t in edges]
    # The first table of a type declares its nodes, so arrays, which have no IDs, come after tables.
    return sorted(nodes, key=lambda table: table.id is None), edges


def _with_end_types(
    table: EdgeTable, nodes: Sequence[NodeTable], opened: dict[str, Rows]
) -> EdgeTable:
    rows, typed = (
        opened[table.patterns[0]],
        {node.type: node for node in reversed(nodes) if node.type},
    )
    if table.src_type_column is not None or table.src is None or table.dst is None:
        return table

    def types_among(found: Sequence[str]) -> list[str]:
        return [type for word in found for type in typed if type.rstrip("s") == word.rstrip("s")]

    in_name, ends = types_among(_name_words(table.patterns[0])), []
    for at, column in enumerate((rows.position(table.src), rows.position(table.dst))):
        sharing = [
            type
            for type, node in typed.items()
            if _shares_ids(node, set(cells(rows, column)), opened)
        ]
        in_header = types_among(words.tokens(rows.label(column)))
        by_name = [in_name[at]] if len(in_name) == 2 else []
        ends.append(next(iter(in_header or by_name or sharing * (len(sharing) == 1)), None))
    if None in ends:
        warn(f"{rows.name}: the node types that it joins are not clear; set src_type and dst_type")
    return msgspec.structs.replace(table, src_type=ends[0], dst_type=ends[1])


def _shares_ids(node: NodeTable, ids: set[str], opened: dict[str, Rows]) -> bool:
    if node.id is None:
        return False
    rows = opened[node.patterns[0]]
    return not ids.isdisjoint(cells(rows, rows.position(node.id)))
