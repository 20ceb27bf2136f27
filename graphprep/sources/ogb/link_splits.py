"""The pickled splits of link tasks. One file is in memory at a time."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from graphprep.recipe.task import split_type
from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import InputError, warn
from graphprep.sources.io.table import SpilledTable, Table, first_true
from graphprep.sources.io.torch_pickle import read_pt
from graphprep.sources.protocol import Request
from graphprep.store.manifest import ArrayKey
from graphprep.store.split_keys import SHARED_NEGATIVES, TYPED_BY

Tables = dict[ArrayKey, Table]


def read_link_splits(
    request: Request, folder: str, names: Sequence[str], nodes: Mapping[str, int]
) -> Tables:
    tree, memory = request.tree, request.budget.spare_bytes
    tables: Tables = {}
    if f"{folder}/split_dict.pt" in tree:
        file = tree[f"{folder}/split_dict.pt"]
        for split, saved in _as_dict(read_pt(file, memory), file.name).items():
            tables |= _stage(request, split, saved, f"{file.name}[{split}]", nodes)
        return tables
    present = [split for split in names if f"{folder}/{split}.pt" in tree]
    for split in present or names:
        file = tree[f"{folder}/{split}.pt"]
        tables |= _stage(request, split, read_pt(file, memory), file.name, nodes)
    for split in names:
        if split not in present:
            warn(f"{tree.root}/{folder}/{split}.pt is missing, so there is no {split} split")
    return tables


def _stage(request: Request, split: str, saved: Any, file: str, nodes: Mapping[str, int]) -> Tables:
    arrays = {}
    for key, values in _as_dict(saved, file).items():
        name = f"{file}[{key}]"
        is_names = key in TYPED_BY.values()
        arrays[key] = _type_ids(values, nodes, name) if is_names else _numbers(values, name)
    # Negative pairs stand alone; every other array has a row for each link.
    lengths = {key: len(values) for key, values in arrays.items() if key != SHARED_NEGATIVES}
    if len(set(lengths.values())) > 1:
        raise InputError(f"its arrays differ in length: {lengths}", file=file)
    if len(nodes) > 1:
        _check_by_type(arrays, nodes, file)
    key_of = partial(ArrayKey, role="split", split=split, type=split_type(request.recipe.task))
    return {
        key_of(name=key): SpilledTable(f"{file}[{key}]", values, request.scratch)
        for key, values in arrays.items()
    }


def _as_dict(saved: Any, file: str) -> dict[str, Any]:
    if not isinstance(saved, dict) or not all(isinstance(key, str) and key for key in saved):
        raise InputError("expected a dict with names as keys", file=file)
    return saved


def _numbers(saved: Any, name: str) -> Array:
    if isinstance(saved, list) and all(isinstance(item, int | float) for item in saved):
        saved = np.array(saved)
    if not isinstance(saved, np.ndarray) or not saved.ndim or saved.dtype.kind not in "biuf":
        raise InputError("expected an array of numbers", file=name)
    return saved


def _type_ids(names: Any, types: Collection[str], file: str) -> Array:
    ids = {name: index for index, name in enumerate(sorted(types))}
    try:
        return np.fromiter(map(ids.__getitem__, names), np.int64)
    except (KeyError, TypeError) as error:
        raise InputError(f"expected names of node types, not {error}", file=file) from None


def _check_by_type(arrays: Mapping[str, Array], nodes: Mapping[str, int], file: str) -> None:
    """IDs are local to the type that their row names."""
    names = sorted(nodes)
    counts = np.array([nodes[name] for name in names])
    for key in sorted(arrays.keys() & TYPED_BY.keys()):
        ids, types = arrays[key], arrays.get(TYPED_BY[key])
        if types is None or len(types) != len(ids):
            raise InputError(f"expected a {TYPED_BY[key]} for each row of {key}", file=file)
        largest = ids.max(axis=tuple(range(1, ids.ndim)), initial=0)
        if (outside := largest >= counts[types]).any():
            (row,) = first_true(outside)
            there_are = f"there are {counts[types[row]]:,} {names[types[row]]} nodes"
            cause = f"ID {largest[row]} is out of range: {there_are}"
            raise InputError(cause, file=f"{file}[{key}]", place=f"row {row + 1:,}")
