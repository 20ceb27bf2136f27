"""What a layout finds in a tree, before the files are compared with each other."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from graphprep.budget import Budget
from graphprep.dtypes import Array
from graphprep.errors import InputError, LimitError
from graphprep.progress import OnNote, OnProgress, Progress, silent
from graphprep.recipe import Column, Recipe
from graphprep.sizes import MIB
from graphprep.sources.ids import whole_numbers
from graphprep.sources.table import Reading, Table, first_true
from graphprep.sources.tree import Tree
from graphprep.store.manifest import ArrayKey, Role

# The sizes of graphs are the one thing held whole in memory. PCQM4Mv2 has 3.7 million graphs.
MAX_GRAPHS = 2**22
# Per graph, which keeps every sum within int64.
MAX_COUNT = 2**40


@dataclass(frozen=True)
class Request:
    """What a layout is asked to describe."""

    tree: Tree
    recipe: Recipe
    budget: Budget
    scratch: Path
    progress: OnProgress
    note: OnNote = silent
    # Check the mapping of IDs, which takes 8 bytes of scratch space for each one read.
    audit: bool = False

    def scan(self, table: Table) -> Iterator[Array]:
        """A pass over a table before the conversion proper, for what only its values can tell."""
        reading = Reading(self.budget.chunk_bytes, self.scratch)
        with table.blaming_damage(reading):
            for chunk in table.chunks(reading):
                yield chunk.decode()
                done = chunk.first_row + chunk.rows
                self.progress(Progress("count relations", done, table.rows, "rows"))

    def declared(self, role: Role, type: str) -> dict[str, Column]:
        """The columns that the recipe demands of a type."""
        entities = (self.recipe.nodes if role == "node_data" else self.recipe.edges).get(type)
        return entities.columns if entities else {}


@dataclass(frozen=True, eq=False)
class Counts:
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
    node_counts: dict[str, Counts] = field(default_factory=dict)
    edge_counts: dict[str, Counts] = field(default_factory=dict)
    edges: dict[str, Table] = field(default_factory=dict)
    columns: dict[ArrayKey, Table] = field(default_factory=dict)
    splits: dict[ArrayKey, Table] = field(default_factory=dict)
    # Set where the data states them.
    num_classes: int | None = None
    num_relations: int | None = None

    def counts(self, role: Role) -> dict[str, Counts]:
        return self.node_counts if role == "node_data" else self.edge_counts

    def add_column(self, role: Role, type: str | None, name: str, table: Table) -> None:
        key = ArrayKey(role=role, type=type, name=name)
        if key in self.columns:
            cause = f"it and {self.columns[key].name} would both be the column {name!r}"
            raise InputError(cause, file=table.name)
        self.columns[key] = table


def read_counts(table: Table) -> Counts:
    if table.row_shape not in ((), (1,)):
        raise InputError(f"expected one count a row, not shape {table.row_shape}", file=table.name)
    parts = []
    for chunk in table.chunks(Reading(MIB)):
        if chunk.first_row + chunk.rows > MAX_GRAPHS:
            raise LimitError(f"the limit is {MAX_GRAPHS:,} graphs", file=table.name)
        parts.append(whole_numbers(chunk.decode(), table, chunk.first_row).ravel())
    if not parts:
        raise InputError("it is empty", file=table.name)
    return Counts(np.concatenate(parts), table.name)


def edge_type_name(triple: list[str], file: str) -> str:
    if len(triple) != 3 or not all(triple) or any(":" in part for part in triple):
        cause = f"{triple} is not a source type, a relation and a destination type without colons"
        raise InputError(cause, file=file)
    return ":".join(triple)
