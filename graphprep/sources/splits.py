"""Train, validation and test sets of node and graph tasks."""

from typing import Any

import numpy as np

from graphprep.errors import InputError
from graphprep.sources.contents import Request
from graphprep.sources.csv_table import CsvTable, read_text_rows
from graphprep.sources.table import MemoryTable, Table
from graphprep.sources.torch_pickle import read_pt
from graphprep.sources.tree import File
from graphprep.store.manifest import GRAPHS

SPLIT_NAMES = ("train", "valid", "test")
SPLIT_PARENTS = {"test-dev": "test", "test-challenge": "test"}
_FLAGS = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}


def read_splits(request: Request, typed: bool) -> dict[tuple[str, str], Table]:
    """Tables by (split, type)."""
    tree, recipe = request.tree, request.recipe
    if recipe.split is None:
        return {}
    folder = f"split/{recipe.split}"
    if f"{folder}/split_dict.pt" in tree:
        return pickled_splits(request, tree[f"{folder}/split_dict.pt"])
    if typed:
        types = flagged_types(tree[f"{folder}/nodetype-has-split.csv.gz"])
        folders = {type: f"{folder}/{type}" for type in types}
    else:
        folders = {_default_type(request): folder}
    return {
        (split, type): CsvTable(tree[f"{path}/{split}.csv.gz"], 1)
        for type, path in folders.items()
        for split in SPLIT_NAMES
    }


def pickled_splits(
    request: Request, file: File, *, divide_test: bool = False
) -> dict[tuple[str, str], Table]:
    saved = read_pt(file, request.memory)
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
    tables: dict[tuple[str, str], Table] = {}
    for split, entry in saved.items():
        by_type = entry if isinstance(entry, dict) else {_default_type(request): entry}
        for type, ids in by_type.items():
            name = f"{file.name}[{split}]"
            tables[str(split), str(type)] = MemoryTable(name, _ids(ids, name))
    return tables


def flagged_types(file: File) -> list[str]:
    """The node types that a `nodetype-has-*` file marks."""
    rows = read_text_rows(file)
    if len(rows) != 2 or len(rows[0]) != len(rows[1]):
        raise InputError("expected a header of node types and one row of flags", file=file.name)
    for flag in rows[1]:
        if flag.lower() not in _FLAGS:
            raise InputError(f"{flag!r} is not True or False", file=file.name, place="line 2")
    return [type for type, flag in zip(*rows, strict=True) if _FLAGS[flag.lower()]]


def _default_type(request: Request) -> str:
    return GRAPHS if request.recipe.task.level == "graph" else request.recipe.labelled_type


def _ids(saved: Any, name: str) -> np.ndarray:
    if isinstance(saved, list) and all(isinstance(item, int) for item in saved):
        saved = np.array(saved)
    if not isinstance(saved, np.ndarray) or not saved.ndim or saved.dtype.kind not in "iuf":
        raise InputError("expected an array of IDs", file=name)
    return saved
