"""Train, validation and test sets."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from graphprep.errors import InputError, warn
from graphprep.sources.contents import Counts, Request
from graphprep.sources.csv_table import CsvTable
from graphprep.sources.ids import Ids
from graphprep.sources.link_splits import read_link_splits
from graphprep.sources.source import Column, Split
from graphprep.sources.table import StagedTable, Table
from graphprep.sources.text_table import read_text_rows
from graphprep.sources.torch_pickle import read_pt
from graphprep.sources.tree import File
from graphprep.store.manifest import GRAPHS, ArrayKey
from graphprep.store.splits import IdCounts

SPLIT_NAMES = ("train", "valid", "test")
SPLIT_PARENTS = {"test-dev": "test", "test-challenge": "test"}
_FLAGS = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}


def read_splits(
    request: Request, typed: bool, nodes: Mapping[str, Counts]
) -> dict[ArrayKey, Table]:
    tree, recipe = request.tree, request.recipe
    if recipe.split is None:
        if found := tree.matching(r"split/([^/]+)/.*"):
            warn(
                f"{tree.root} has split/{found[0][1]}, which is left out: the recipe names no split"
            )
        return {}
    folder = f"split/{recipe.split}"
    if recipe.task.level == "link":
        return read_link_splits(
            request, folder, SPLIT_NAMES, {n: c.total for n, c in nodes.items()}
        )
    if f"{folder}/split_dict.pt" in tree:
        return pickled_splits(request, tree[f"{folder}/split_dict.pt"])
    if typed:
        types = flagged_types(tree[f"{folder}/nodetype-has-split.csv.gz"])
        folders = {type: f"{folder}/{type}" for type in types}
    else:
        folders = {_default_type(request): folder}
    return {
        _seeds(split, type): CsvTable(tree[f"{path}/{split}.csv.gz"], 1)
        for type, path in folders.items()
        for split in SPLIT_NAMES
    }


def pickled_splits(
    request: Request, file: File, *, divide_test: bool = False
) -> dict[ArrayKey, Table]:
    saved = read_pt(file, request.budget.spare_bytes)
    if not isinstance(saved, dict):
        raise InputError("expected a dict of splits", file=file.name)
    if "test" not in saved and "test-whole" in saved:
        saved["test"] = saved.pop("test-whole")
    if missing := [name for name in SPLIT_NAMES if name not in saved]:
        raise InputError(f"the split {missing[0]!r} is missing", file=file.name)
    if divide_test and "test-dev" not in saved:
        # OGB-LSC's rule, which its leaderboard depends on.
        test = _ids(saved["test"], f"{file.name}[test]")
        for_dev = np.arange(len(test)) % 5 < 3
        saved["test-dev"], saved["test-challenge"] = test[for_dev], test[~for_dev]
    tables: dict[ArrayKey, Table] = {}
    for split, entry in saved.items():
        if isinstance(entry, int | float | str) and split not in SPLIT_NAMES:
            warn(f"{file.name}: {split!r} is not a list of IDs, so it is left out")
            continue
        by_type = entry if isinstance(entry, dict) else {_default_type(request): entry}
        for type, ids in by_type.items():
            name = f"{file.name}[{split}]"
            tables[_seeds(str(split), str(type))] = StagedTable(
                name, _ids(ids, name), request.scratch
            )
    return tables


def checked_splits(
    tables: Mapping[ArrayKey, Table], counts: IdCounts
) -> tuple[dict[ArrayKey, Split], dict[ArrayKey, Column]]:
    """The arrays of IDs, checked as they are read, and the other arrays of the splits."""
    splits, columns = {}, {}
    for key, table in tables.items():
        try:
            ranges = counts.ranges(key)
        except KeyError as error:
            raise InputError(f"the dataset has no type {error}", file=table.name) from None
        if not ranges:
            columns[key] = Column(table, is_label=True)
        elif key.name == "seeds" and len(ranges) == 1:
            if table.row_shape not in ((), (1,)):
                cause = f"expected one ID in a row, not shape {table.row_shape}"
                raise InputError(cause, file=table.name)
            splits[key] = Split(Ids(table, ranges))
        else:
            splits[key] = Split(Ids(table, ranges), table.row_shape)
    return splits, columns


def flagged_types(file: File) -> list[str]:
    """The node types that a `nodetype-has-*` file marks."""
    rows = read_text_rows(file)
    if len(rows) != 2 or len(rows[0]) != len(rows[1]):
        raise InputError("expected a header of node types and one row of flags", file=file.name)
    for flag in rows[1]:
        if flag.lower() not in _FLAGS:
            raise InputError(f"{flag!r} is not True or False", file=file.name, place="line 2")
    return [type for type, flag in zip(*rows, strict=True) if _FLAGS[flag.lower()]]


def _seeds(split: str, type: str) -> ArrayKey:
    return ArrayKey(role="split", split=split, type=type, name="seeds")


def _default_type(request: Request) -> str:
    return GRAPHS if request.recipe.task.level == "graph" else request.recipe.labelled_type


def _ids(saved: Any, name: str) -> np.ndarray:
    if isinstance(saved, list) and all(isinstance(item, int) for item in saved):
        saved = np.array(saved)
    if not isinstance(saved, np.ndarray) or not saved.ndim or saved.dtype.kind not in "iuf":
        raise InputError("expected an array of IDs", file=name)
    if saved.dtype == np.uint8 and len(saved) > 2 and saved.max() <= 1:
        raise InputError("expected an array of IDs, not a mask", file=name)
    return saved
