"""The selector protocol. Only `starts` is required; each answer is a boolean for each item.

An answer must depend on its own item alone, never on how the items were batched.
"""

from dataclasses import dataclass
from typing import Protocol

from graphprep.dtypes import Array


@dataclass(frozen=True, eq=False)
class Edges:
    """Edges along which a subgraph could grow, in stored order. Arrays are read-only int64."""

    # 1 for the edges of the starting nodes.
    hop: int
    # Global IDs.
    sources: Array
    destinations: Array
    # Places in `Dataset.edge_types`.
    types: Array
    # Places in `Dataset.graph.indices`.
    positions: Array

    def __len__(self) -> int:
        return len(self.positions)


class Selector(Protocol):
    def starts(self, nodes: Array) -> Array:
        """Which of these ascending global IDs start a subgraph."""


class FullSelector(Selector, Protocol):
    """All that a selector may have."""

    # Growth stops after this many hops. Without it, when a hop adds no node.
    max_hops: int

    def grows_in(self, edges: Edges) -> Array:
        """Whether each edge's source joins the subgraph of its destination."""

    def grows_out(self, edges: Edges) -> Array:
        """Whether each edge's destination joins the subgraph of its source."""

    def keeps(self, sizes: Array) -> Array:
        """Which of all finished subgraphs are kept, given their numbers of nodes."""
