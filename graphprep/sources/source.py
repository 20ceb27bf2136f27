"""A raw graph, described: types, counts, and the tables that hold its edges, columns and splits."""

from dataclasses import dataclass, field

import msgspec
import xxhash

from graphprep.sources.ids import GraphOffsets, Ids
from graphprep.sources.table import Table
from graphprep.store.arrays import as_bytes
from graphprep.store.manifest import ArrayKey, Task


@dataclass(frozen=True)
class Relation:
    rows: int
    # (source, destination)
    pairs: Ids


@dataclass(frozen=True)
class ClassLabels:
    """Marks a column whose values are classes, or NaN or -1 where there is none."""

    # Set where the data itself states it; a larger label is then an error.
    count: int | None = None


@dataclass(frozen=True)
class Column:
    table: Table
    # What floats in text become.
    text_float: str = "float32"
    store_as: str | None = None
    classes: ClassLabels | None = None


@dataclass(frozen=True)
class Source:
    node_counts: dict[str, int]
    # By `src:relation:dst`.
    relations: dict[str, Relation]
    columns: dict[ArrayKey, Column] = field(default_factory=dict)
    splits: dict[ArrayKey, Ids] = field(default_factory=dict)
    split_parents: dict[str, str] = field(default_factory=dict)
    graphs: GraphOffsets | None = None
    task: Task | None = None
    synthetic: bool = False

    def tables(self) -> dict[str, Table]:
        """Every table, under a name that does not depend on what its file is called."""
        return {
            **{name: relation.pairs.table for name, relation in self.relations.items()},
            **{key.default_path(): column.table for key, column in self.columns.items()},
            **{key.default_path(): ids.table for key, ids in self.splits.items()},
        }

    def content_hash(self) -> str:
        """Of all decompressed content. Every table must have been read to its end."""
        digests = {name: table.digest for name, table in self.tables().items()}
        assert None not in digests.values()
        facts = (self.node_counts, self.task, self.synthetic, digests)
        content = xxhash.xxh3_128(msgspec.json.encode(facts, order="sorted"))
        if self.graphs is not None:
            content.update(as_bytes(self.graphs.nodes))
            content.update(as_bytes(self.graphs.edges))
        return content.hexdigest()
