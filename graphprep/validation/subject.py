"""The dataset under test. The store reads it without verifying: what is right is decided here."""

from functools import cached_property

import numpy as np

from graphprep.recipe.type_names import endpoints
from graphprep.runtime.dtypes import Array
from graphprep.store.csc import ColumnRun, EdgeChunk
from graphprep.store.manifest import ArrayInfo, EdgeType, Role
from graphprep.store.reader import DatasetReader
from graphprep.validation.report import CheckFailure


class Subject(DatasetReader):
    @cached_property
    def twins(self) -> dict[str, str]:
        """For each type that has one, the type that holds its reversed edges."""
        types = self.manifest.edge_types
        pairs = {entry.name: entry.reverse_of for entry in types if entry.reverse_of}
        own = {entry.name: entry.name for entry in types if entry.symmetric}
        return own | pairs | {forward: reverse for reverse, forward in pairs.items()}

    def edge_type(self, name: str | None) -> EdgeType:
        return self.manifest.edge_types[self.types.edge_type_ids[name or ""]]

    def holds_own_reverses(self, edge_type: str) -> bool:
        """Whether --reverse-edges must put the type's reverses into it, and not into a twin."""
        start, end = endpoints(edge_type)
        return start == end and not self.manifest.is_knowledge_graph

    def required(self, role: Role, name: str) -> ArrayInfo:
        """An array that the manifest check has found."""
        info = self.manifest.find(role, name)
        assert info is not None
        return info

    def with_role(self, role: Role) -> list[ArrayInfo]:
        return [info for info in self.manifest.arrays if info.role == role]

    def with_seam(self, edges: EdgeChunk) -> list[EdgeChunk]:
        """The chunk and, if it continues a hub, the two edges on either side of the split."""
        run = edges.run
        if not run.continues:
            return [edges]
        seam = ColumnRun(run.first_column, np.array([run.start - 1, run.start + 1]))
        return [self.csc.edges(seam), edges]


def refuse_edges(edges: EdgeChunk, bad: Array, fault: str) -> None:
    """`bad` marks edges or, if it is shorter by one, the second of each pair of neighbours."""
    if bad.any():
        at = int(np.argmax(bad)) + len(edges.sources) - len(bad)
        edge = f"{edges.sources[at]} -> {edges.destinations[at]}"
        raise CheckFailure(f"the edge at position {edges.run.start + at:,} ({edge}) {fault}")
