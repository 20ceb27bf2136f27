"""What a layout finds in a tree, before the files are compared with each other."""

from dataclasses import dataclass, field

import numpy as np

from graphprep.recipe.schema import DeclaredColumn, Recipe
from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import InputError, LimitError
from graphprep.runtime.sizes import MIB
from graphprep.sources.checked_ids import whole_numbers
from graphprep.sources.io.table import ChunkOptions, Table, first_true
from graphprep.sources.source import MAX_COUNT
from graphprep.store.manifest import ArrayKey, Role

# The sizes of graphs are the one thing held whole in memory. PCQM4Mv2 has 3.7 million graphs.
MAX_GRAPHS = 2**22


@dataclass(frozen=True, eq=False)
class GraphSizes:
    """Nodes or edge rows in each graph, and the file that says so."""

    per_graph: Array
    file: str

    def __post_init__(self) -> None:
        if (bad := (self.per_graph < 0) | (self.per_graph > MAX_COUNT)).any():
            (row,) = first_true(bad)
            cause = f"the count {self.per_graph[row]} is not between 0 and {MAX_COUNT:,}"
            raise InputError(cause, file=self.file, place=f"row {row + 1:,}")

    @property
    def total(self) -> int:
        return int(self.per_graph.sum())


@dataclass
class Contents:
    node_counts: dict[str, GraphSizes] = field(default_factory=dict)
    edge_counts: dict[str, GraphSizes] = field(default_factory=dict)
    edges: dict[str, Table] = field(default_factory=dict)
    columns: dict[ArrayKey, Table] = field(default_factory=dict)
    splits: dict[ArrayKey, Table] = field(default_factory=dict)
    # Set where the data states them.
    num_classes: int | None = None
    num_relations: int | None = None

    def counts(self, role: Role) -> dict[str, GraphSizes]:
        return self.node_counts if role == "node_data" else self.edge_counts

    def add_column(self, role: Role, type: str | None, name: str, table: Table) -> None:
        key = ArrayKey(role=role, type=type, name=name)
        if key in self.columns:
            cause = f"it and {self.columns[key].name} would both be the column {name!r}"
            raise InputError(cause, file=table.name)
        self.columns[key] = table


def read_counts(table: Table) -> GraphSizes:
    if table.row_shape not in ((), (1,)):
        raise InputError(f"expected one count a row, not shape {table.row_shape}", file=table.name)
    parts = []
    for chunk in table.chunks(ChunkOptions(MIB)):
        if chunk.first_row + chunk.rows > MAX_GRAPHS:
            raise LimitError(f"the limit is {MAX_GRAPHS:,} graphs", file=table.name)
        parts.append(whole_numbers(chunk.decode(), table, chunk.first_row).ravel())
    if not parts:
        raise InputError("it is empty", file=table.name)
    return GraphSizes(np.concatenate(parts), table.name)


def declared_columns(recipe: Recipe, role: Role, type: str) -> dict[str, DeclaredColumn]:
    """The columns that the recipe demands of a type."""
    entities = (recipe.nodes if role == "node_data" else recipe.edges).get(type)
    return entities.columns if entities else {}
