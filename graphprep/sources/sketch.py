"""A source with a recipe's published counts and no data, for estimates before any download."""

from collections.abc import Iterator

import numpy as np

from graphprep.errors import InputError
from graphprep.recipe import Recipe
from graphprep.sources.ids import GraphOffsets
from graphprep.sources.source import ClassLabels, Column, Relation, Source, Split
from graphprep.sources.table import Chunk, Reading, Table
from graphprep.store.manifest import DEFAULT_EDGE_TYPE, GRAPHS, TRIPLES, ArrayKey, Role


class _Shape(Table):
    def __init__(self, dtype: str, rows: int, *row_shape: int) -> None:
        self.name, self.size, self.dtype = "the recipe", 0, np.dtype(dtype)
        self.rows, self.row_shape = rows, row_shape

    def _chunks(self, reading: Reading) -> Iterator[Chunk]:
        return iter(())


def sketch(recipe: Recipe) -> Source:
    task, types = recipe.task, [*recipe.nodes.values(), *recipe.edges.values()]
    if (
        not recipe.nodes
        or not (recipe.edges or recipe.num_edges)
        or not all(t.count for t in types)
    ):
        raise InputError(
            f"the recipe for {recipe.name} lacks some counts, so an estimate needs the data",
            remedy="Run `graphprep download` first, or pass --raw.",
        )
    nodes = {name: entities.count or 0 for name, entities in recipe.nodes.items()}
    relations = {name: Relation(entities.count or 0) for name, entities in recipe.edges.items()}
    if not relations:
        count, type = recipe.num_relations or 1, next(iter(nodes))
        shares = np.diff(np.arange(count + 1) * (recipe.num_edges or 0) // count)
        relations = {f"{type}:{id}:{type}": Relation(int(rows)) for id, rows in enumerate(shares)}

    columns = {}
    role: Role
    for role in ("node_data", "edge_data"):
        for type, entities in (recipe.nodes if role == "node_data" else recipe.edges).items():
            for name, column in entities.columns.items():
                table = _Shape(column.dtype, entities.count or 0, column.width)
                columns[ArrayKey(role=role, type=type, name=name)] = Column(
                    table, store_as=column.store_as
                )
    graphs = None
    if task.level != "link":
        key, rows = ArrayKey(role="node_data", type=recipe.labelled_type, name="label"), 0
        if task.level == "graph":
            key, rows = ArrayKey(role="graph_data", name="label"), recipe.num_graphs or 0
            graphs = GraphOffsets(*np.zeros((2, rows + 1), np.int64))
        # Measurements are missing from some molecules' tasks, which makes those labels floats.
        floats = task.kind == "regression" or (task.level == "graph" and task.num_tasks > 1)
        labels = _Shape(
            "float64" if floats else "int64",
            rows or nodes.get(recipe.labelled_type, 0),
            task.num_tasks,
        )
        columns[key] = Column(labels, classes=None if floats else ClassLabels(), is_label=True)
    return Source(
        nodes, relations, columns=columns, splits=_splits(recipe), graphs=graphs, task=task
    )


def _splits(recipe: Recipe) -> dict[ArrayKey, Split]:
    task = recipe.task
    type, name, row_shape = GRAPHS if task.level == "graph" else recipe.labelled_type, "seeds", ()
    shapes: dict[tuple[str, str], tuple[int, ...]]
    if task.level == "link":
        type, name = TRIPLES if task.is_knowledge_graph else DEFAULT_EDGE_TYPE, "links"
        row_shape = (3 if task.is_knowledge_graph else 2,)  # type: ignore[assignment]
    shapes = {(split, name): (size, *row_shape) for split, size in recipe.split_sizes.items()}
    if recipe.negative_ids:
        shapes["valid and test", "negatives"] = (recipe.negative_ids,)
    return {
        ArrayKey(role="split", split=split, type=type, name=name): Split(
            _Shape("int64", *shape), shape[1:]
        )
        for (split, name), shape in shapes.items()
    }
