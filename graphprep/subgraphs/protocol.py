"""The selector protocol. Each answer is a boolean for each item, or one for all.

An answer must depend on its own item alone, never on how the items were batched.
"""

from dataclasses import dataclass
from typing import Protocol

from graphprep.runtime.dtypes import Array


@dataclass(frozen=True, eq=False)
class SelectorEdges:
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
    """Beside `starts`, it may have any of these.

    grows_in(edges): whether each edge's source joins the subgraph of its destination.
    grows_out(edges): whether each edge's destination joins the subgraph of its source.
    max_hops: when growth stops; without it, when a hop adds no node.
    keeps(sizes): which of all finished subgraphs stay, given their numbers of nodes.
    """

    def starts(self, nodes: Array) -> Array:
        """Which of these ascending global IDs start a subgraph."""
