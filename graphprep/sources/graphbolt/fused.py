"""`fused_csc_sampling_graph.pt`: its tensors as tables, and its types."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphprep.recipe.type_names import DEFAULT_EDGE_TYPE, DEFAULT_NODE_TYPE
from graphprep.runtime.errors import InputError
from graphprep.runtime.progress import OnProgress
from graphprep.runtime.sizes import MIB
from graphprep.sources.checked_ids import whole_numbers
from graphprep.sources.graphbolt.graph_types import check_type_names
from graphprep.sources.graphbolt.saved_tensors import open_saved
from graphprep.sources.io.table import ChunkOptions, Table
from graphprep.sources.io.tree import File

EDGE_ID = "_ORIGINAL_EDGE_ID"
_VERSION = 6199


class _Object:
    state: Any

    def __setstate__(self, state: Any) -> None:
        self.state = state


_CLASSES = dict.fromkeys(
    ("dgl.graphbolt.impl.fused_csc_sampling_graph.FusedCSCSamplingGraph", "torch.ScriptObject"),
    _Object,
)


@dataclass(frozen=True)
class Fused:
    file: File
    # Node types and edge types are in the order of their IDs.
    nodes: dict[str, int]
    edge_types: list[str]
    # indptr, indices and, where present, node_type_offset, type_per_edge and the edge IDs.
    topology: dict[str, Table]
    node_attributes: dict[str, Table]
    edge_attributes: dict[str, Table]


def read_fused(file: File, progress: OnProgress) -> Fused:
    saved = open_saved(file, progress, _CLASSES)
    try:
        state = saved.value.state["_c_csc_graph"].state[0]
        groups: dict[str, dict[str, Table]] = {
            group: {name: saved.table(f"{file.name}[{name}]", t) for name, t in tensors.items()}
            for group, tensors in state.items()
        }
        topology = groups["independent_tensors"]
        version, indptr, _ = topology.pop("version_number"), topology["indptr"], topology["indices"]
    except (AttributeError, LookupError, TypeError) as error:
        raise InputError("it holds no FusedCSCSamplingGraph", file=file.name) from error
    if (found := _integers(version, 1)[0]) != _VERSION:
        raise InputError(f"its version is {found}; this release reads {_VERSION}", file=file.name)
    edge_attributes = groups.get("edge_attributes", {})
    if EDGE_ID in edge_attributes:
        topology[EDGE_ID] = edge_attributes.pop(EDGE_ID)
    for table in topology.values():
        if table.row_shape:
            cause = f"expected one dimension, not rows of {table.row_shape}"
            raise InputError(cause, file=table.name)

    node_types = _by_id(groups.get("node_type_to_id", {}), file) or [DEFAULT_NODE_TYPE]
    edge_types = _by_id(groups.get("edge_type_to_id", {}), file) or [DEFAULT_EDGE_TYPE]
    check_type_names(node_types, edge_types, file.name)
    for name, types in (("node_type_offset", node_types), ("type_per_edge", edge_types)):
        if len(types) > 1 and name not in topology:
            raise InputError(f"it has {len(types)} types but no {name}", file=file.name)
    offsets = [0, max((indptr.rows or 0) - 1, 0)]
    if given := topology.get("node_type_offset"):
        total, offsets = offsets[1], _integers(given, len(node_types) + 1)
        if offsets != sorted(offsets) or (offsets[0], offsets[-1]) != (0, total):
            cause = f"{offsets} must ascend from 0 to {total}, the number of nodes in indptr"
            raise InputError(cause, file=given.name)
    nodes = dict(zip(node_types, np.diff(offsets).tolist(), strict=True))
    node_attributes = groups.get("node_attributes", {})
    return Fused(file, nodes, edge_types, topology, node_attributes, edge_attributes)


def _by_id(ids: Mapping[str, Table], file: File) -> list[str]:
    names = {_integers(table, 1)[0]: name for name, table in ids.items()}
    if sorted(names) != list(range(len(ids))):
        raise InputError(f"the IDs of {', '.join(ids)} must count from 0", file=file.name)
    return [names[number] for number in range(len(ids))]


def _integers(table: Table, count: int) -> list[int]:
    table.expect_rows(count, "the number of types")
    chunks = table.chunks(ChunkOptions(MIB))
    return [int(n) for c in chunks for n in whole_numbers(c.decode(), table, c.first_row).flat]
