"""A manifest's node and edge types by number, in the forms that array code needs."""

from functools import cached_property

import numpy as np

from graphprep.recipe.type_names import endpoints
from graphprep.runtime.dtypes import Array
from graphprep.store.manifest import Manifest
from graphprep.store.split_keys import IdCounts


class TypeIndex:
    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.node_counts = {entry.name: entry.count for entry in manifest.node_types}
        self.node_type_ids = {entry.name: id for id, entry in enumerate(manifest.node_types)}
        self.edge_type_ids = {entry.name: id for id, entry in enumerate(manifest.edge_types)}
        # The first global ID of each node type, and then the number of nodes.
        self.node_offsets: Array = np.cumsum([0, *(entry.count for entry in manifest.node_types)])
        # The rows of each edge type's data.
        self.data_rows = np.array([entry.data_rows for entry in manifest.edge_types])
        relations = sum(not entry.reverse_of for entry in manifest.edge_types)
        self.id_counts = IdCounts(self.node_counts, relations, manifest.num_graphs)

    @cached_property
    def ends(self) -> Array:
        """(edge types, 2): the node types of each one's sources and destinations."""
        ids = [self.node_type_ids[end] for type in self.edge_type_ids for end in endpoints(type)]
        return np.array(ids, np.int64).reshape(-1, 2)

    def span(self, node_type: str) -> tuple[int, int]:
        """The (start, stop) of a type's global IDs."""
        id = self.node_type_ids[node_type]
        return int(self.node_offsets[id]), int(self.node_offsets[id + 1])
