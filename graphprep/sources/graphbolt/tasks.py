"""Tasks: their sets as splits, and the labels of node sets as a column."""

import math
from dataclasses import dataclass, field

import numpy as np

from graphprep.recipe.task import Task
from graphprep.runtime.dtypes import Array, index_dtype
from graphprep.runtime.errors import InputError
from graphprep.sources.checked_ids import Ids
from graphprep.sources.graphbolt.graph_types import OnDiskGraph, type_among
from graphprep.sources.graphbolt.link_sets import NEGATIVES, link_arrays
from graphprep.sources.graphbolt.metadata import SetEntry, TaskEntry
from graphprep.sources.graphbolt.repairs import ArrayOpener
from graphprep.sources.graphbolt.table_views import Mapped, Scattered
from graphprep.sources.io.table import Table
from graphprep.sources.source import ClassLabels, Column
from graphprep.store.manifest import ArrayKey
from graphprep.store.split_keys import node_range

_OLD_NAMES = {"seed_nodes": "seeds", "node_pairs": "seeds"}

# By (split, type), then by name.
Sets = dict[tuple[str, str], dict[str, Table]]


@dataclass
class Tasks:
    first: Task | None = None
    splits: dict[ArrayKey, Table] = field(default_factory=dict)
    labels: dict[ArrayKey, Column] = field(default_factory=dict)


def read_tasks(opener: ArrayOpener, graph: OnDiskGraph) -> Tasks:
    """The first task is the dataset's. The names of a later one's arrays start with its own."""
    tasks, prefixes = Tasks(), set[str]()
    for entry in filter(TaskEntry.sets, opener.form.metadata.tasks or ()):
        prefix = f"{entry.name or 'task'}:" if prefixes else ""
        prefix = f"{len(prefixes) + 1}:{prefix}" if prefix in prefixes else prefix
        prefixes.add(prefix)
        sets = _read_sets(opener, graph, entry)
        for (split, type), tables in sets.items():
            for name, table in tables.items():
                key = ArrayKey(role="split", split=prefix + split, type=type, name=name)
                tasks.splits[key] = table
        labels = _labels(sets, graph)
        if prefix:
            note = f"a dataset has one task, so the arrays of another start with {prefix}"
            opener.notes.append(note)
        else:
            tasks.first = _task(entry, next(iter(sets))[1], labels)
        has_classes = not prefix and tasks.first and tasks.first.kind in ("multiclass", "binary")
        for type, table in labels.items():
            # Without a number of classes, negative labels more likely are a regression's.
            table = Mapped(table, _classes) if has_classes and entry.num_classes else table
            column = Column(table, classes=ClassLabels() if has_classes else None, is_label=True)
            tasks.labels[ArrayKey(role="node_data", type=type, name=f"{prefix}label")] = column
    return tasks


def _classes(labels: Array) -> Array:
    """Any negative label means no class: MAG240M hides labels as -2, and torch ignores -100."""
    return np.asarray(np.maximum(labels, -1))


def _read_sets(opener: ArrayOpener, graph: OnDiskGraph, entry: TaskEntry) -> Sets:
    file, sets = opener.form.file.name, Sets()
    for split, items in entry.sets():
        what = f"the {split} set of {entry.name or 'a task'}"
        tables = _read_set(opener, graph, items, what)
        is_link = tables["seeds"].row_shape == (2,)
        type = type_among(items.type, graph.relations if is_link else graph.nodes, what, file)
        if (split, type) in sets:
            raise InputError(f"{what} lists {type} twice", file=file)
        sets[split, type] = link_arrays(opener.request, tables) if is_link else tables
    return sets


def _read_set(
    opener: ArrayOpener, graph: OnDiskGraph, items: SetEntry, what: str
) -> dict[str, Table]:
    file, tables = opener.form.file.name, {}
    for number, data in enumerate(items.data):
        name = _OLD_NAMES.get(data.name or "", data.name or f"_unnamed_{number}")
        if name in tables:
            raise InputError(f"{what} has two arrays of {name}", file=file)
        tables[name] = opener.open(data)
        if name == "seeds" or name in NEGATIVES:
            wanted = index_dtype(sum(graph.nodes.values()))
            opener.note_dtype(data.path, tables[name], wanted, nodes=True)
    if not (seeds := tables.get("seeds")):
        raise InputError(f"{what} has no array named seeds, seed_nodes or node_pairs", file=file)
    if seeds.row_shape not in ((), (1,), (2,)):
        cause = f"expected a node or a pair of nodes in a row, not shape {seeds.row_shape}"
        raise InputError(cause, file=seeds.name)
    for table in tables.values():
        table.expect_rows(seeds.rows or 0, seeds.name)
    return tables


def _labels(sets: Sets, graph: OnDiskGraph) -> dict[str, Table]:
    """By node type, a label for every node, which is what `BatchLoader` gathers."""
    pairs: dict[str, list[tuple[Table, Table]]] = {}
    for (_, type), tables in sets.items():
        if type in graph.nodes and "labels" in tables:
            seeds = Ids(tables["seeds"], [node_range(type, graph.nodes)])
            pairs.setdefault(type, []).append((seeds, tables["labels"]))
    columns: dict[str, Table] = {}
    for type, given in pairs.items():
        first = given[0][1]
        for _, table in given:
            if math.prod(table.row_shape) != math.prod(first.row_shape):
                cause = f"its rows are {table.row_shape}, but {first.row_shape} in {first.name}"
                raise InputError(cause, file=table.name)
        dtype = np.result_type(*(np.dtype(table.dtype) for _, table in given))
        dtype = dtype if dtype.kind == "f" else np.dtype(np.int64)
        columns[type] = Scattered(given, graph.nodes[type], f"the label of {type}", dtype)
    return columns


def _task(entry: TaskEntry, first_type: str, labels: dict[str, Table]) -> Task:
    """GraphBolt has no word for the kind of a task, so the labels settle it."""
    if ":" in first_type:
        return Task(level="link", kind="prediction")
    type, classes = next(iter(labels), first_type), entry.num_classes or None
    width = max(math.prod(labels[type].row_shape), 1) if labels else 1
    floats = bool(labels) and np.dtype(labels[type].dtype).kind == "f"
    if "regression" in (entry.name or "").lower() or (floats and (width > 1 or not classes)):
        return Task(level="node", kind="regression", num_tasks=width, node_type=type)
    if width > 1:
        return Task(level="node", kind="binary", num_tasks=width, node_type=type)
    return Task(level="node", kind="multiclass", num_classes=classes, node_type=type)
