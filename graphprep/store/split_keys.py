"""Which arrays of a split hold IDs, and of what."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from graphprep.recipe.type_names import DEFAULT_NODE_TYPE, GRAPHS, TRIPLES, endpoints
from graphprep.store.manifest import ArrayKey

# OGB's keys for link tasks. Each has one meaning for every column, or one for all columns.
LINK_KEYS = {
    **dict.fromkeys(("edge", "edge_neg", "seeds"), ("source", "destination")),
    **dict.fromkeys(("source_node", "source_node_neg", "head", "head_neg"), ("source",)),
    **dict.fromkeys(("target_node", "target_node_neg", "tail", "tail_neg", "t"), ("destination",)),
    **dict.fromkeys(("head_type", "tail_type"), ("node type",)),
    "relation": ("relation",),
    "hr": ("source", "relation"),
    "hrt": ("source", "relation", "destination"),
}
# Negative pairs, against which all of a split's links are ranked. They have rows of their own.
SHARED_NEGATIVES = "edge_neg"
# Each has a row for each link: nodes to put in the place of its destination or of its source.
OWN_NEGATIVES = ("target_node_neg", "tail_neg", "source_node_neg", "head_neg")
# Among typed triples, the array that says of which type each row's IDs are.
TYPED_BY = {
    "head": "head_type",
    "head_neg": "head_type",
    "tail": "tail_type",
    "tail_neg": "tail_type",
}


class IdRange(NamedTuple):
    """What a column of IDs refers to, for example `paper nodes`, and how many there are."""

    what: str
    size: int


def node_range(type: str, nodes: Mapping[str, int]) -> IdRange:
    return IdRange("nodes" if type == DEFAULT_NODE_TYPE else f"{type} nodes", nodes[type])


def end_ranges(edge_type: str, nodes: Mapping[str, int]) -> list[IdRange]:
    return [node_range(type, nodes) for type in endpoints(edge_type)]


def is_link_split(key: ArrayKey) -> bool:
    return key.type == TRIPLES or ":" in (key.type or "")


def holds_node_types(key: ArrayKey) -> bool:
    return is_link_split(key) and key.name in TYPED_BY.values()


@dataclass(frozen=True)
class IdCounts:
    nodes: Mapping[str, int]
    relations: int
    graphs: int | None

    def ranges(self, key: ArrayKey) -> list[IdRange]:
        """Empty for an array that holds no IDs. An unknown type is a KeyError."""
        type = key.type or ""
        if type == GRAPHS and self.graphs is not None:
            return [IdRange("graphs", self.graphs)] if key.name == "seeds" else []
        if not is_link_split(key):
            nodes = node_range(type, self.nodes)
            return [nodes] if key.name == "seeds" else []
        # Triples of several types are checked row by row as well, against `TYPED_BY`.
        any_type = IdRange("nodes", max(self.nodes.values()))
        source, destination = (any_type,) * 2 if type == TRIPLES else end_ranges(type, self.nodes)
        meanings = {
            "source": source,
            "destination": destination,
            "relation": IdRange("relations", self.relations),
            "node type": IdRange("node types", len(self.nodes)),
        }
        return [meanings[meaning] for meaning in LINK_KEYS.get(key.name, ())]
