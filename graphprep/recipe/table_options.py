"""The options of `convert` that are about users' own tables."""

from collections.abc import Sequence
from typing import Any, Literal, TypedDict

import msgspec

from graphprep.recipe.schema import Recipe
from graphprep.recipe.table_specs import (
    Dangling,
    DuplicateNodes,
    EdgeRowOptions,
    ReadOptions,
    are_columns,
)
from graphprep.runtime.disk import PathLike
from graphprep.runtime.errors import InputError

# These describe one edge table and one node table. A recipe describes its tables itself.
DESCRIBING = (
    "src",
    "dst",
    "relation",
    "src_type",
    "dst_type",
    "ignore",
    "nodes",
    "node_id",
    "num_nodes",
)


class TableOptions(TypedDict, total=False):
    """None is the same as leaving an option out."""

    src: str | int | None
    dst: str | int | None
    relation: str | int | None
    src_type: str | None
    dst_type: str | None
    ignore: Sequence[str] | None
    nodes: PathLike | None
    node_id: str | int | None
    num_nodes: int | None
    dangling: Dangling | None
    duplicate_nodes: DuplicateNodes | None
    format: str | None
    separator: str | None
    header: bool | None
    skip_rows: int | None
    decimal: Literal[".", ","] | None
    comment: Literal["#", "%", "none"] | None
    quote: Literal['"', "'", "none"] | None
    escape: Literal["backslash", "none"] | None
    trim: bool | None
    encoding: str | None
    edges_in: Literal["rows", "columns"] | None


def given(options: TableOptions) -> dict[str, Any]:
    if unknown := sorted(options.keys() - TableOptions.__optional_keys__):
        raise TypeError(f"got an unexpected keyword argument {unknown[0]!r}")
    return {name: value for name, value in options.items() if value is not None}


def flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def read_options_of(options: TableOptions) -> ReadOptions:
    stated = {k: v for k, v in given(options).items() if k in ReadOptions.__struct_fields__}
    for name, value in stated.items():
        try:
            msgspec.convert({name: value}, ReadOptions)
        except msgspec.ValidationError:
            raise InputError(f"{flag(name)} cannot be {value!r}; see --help") from None
    if are_columns(options.get("src"), options.get("dst")):
        return EdgeRowOptions(**stated)
    return ReadOptions(**stated)


def with_options(recipe: Recipe, options: TableOptions) -> Recipe:
    """Options on how files are written apply to the tables that say nothing of it."""
    document = msgspec.to_builtins(recipe)
    read_options = msgspec.to_builtins(read_options_of(options))
    for key in ("node_tables", "edge_tables"):
        document[key] = [read_options | table for table in document.get(key, ())]
    if recipe.splits and recipe.splits.files:
        document["splits"] = read_options | document["splits"]
    document |= {k: v for k, v in given(options).items() if k in ("dangling", "duplicate_nodes")}
    try:
        return msgspec.convert(document, Recipe)
    except msgspec.ValidationError as error:
        raise InputError(f"an option is not valid: {error}") from error
