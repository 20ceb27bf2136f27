"""The pieces under test, and what is known of the dataset that they were cut from."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from graphprep.runtime.context import Context
from graphprep.runtime.dtypes import Array, index_dtype
from graphprep.store.arrays import DATA_OFFSET
from graphprep.store.manifest import OWNER, PARENT_ID, ArrayInfo, Parent, Role
from graphprep.validation.report import CheckFailure
from graphprep.validation.subject import Subject

# By role and type, then by name.
ColumnsByType = dict[tuple[Role, str | None], dict[str, ArrayInfo]]


class StoredPiece(Subject):
    """A subset or a part that has passed the ordinary checks."""

    @property
    def record(self) -> Parent:
        assert self.manifest.parent is not None
        return self.manifest.parent

    @property
    def index(self) -> int:
        return self.record.part.index if self.record.part else 0

    @property
    def halo(self) -> int:
        """A subset is like a part without a halo that owns all its nodes."""
        return self.record.part.halo if self.record.part else 0

    @cached_property
    def columns(self) -> ColumnsByType:
        return columns_by_type(self)

    def fault(self, cause: str) -> CheckFailure:
        return CheckFailure(f"part {self.index}: {cause}" if self.record.part else cause)

    def generated(self, role: Role, type: str, name: str) -> ArrayInfo:
        info = self.columns.get((role, type), {}).get(name)
        if info is None:
            raise self.fault(f"{type} has no {name}")
        if len(info.shape) > 1 or info.dtype not in ("int32", "int64"):
            raise self.fault(f"{info.path} is {info.dtype} {info.shape}, not a list of IDs")
        return info

    def node_column(self, name: str) -> Iterator[tuple[int, int, Array]]:
        """(node type, first global ID, values) of a generated column, through all types."""
        for number, type in enumerate(self.types.node_counts):
            for first, values in self.scan(self.generated("node_data", type, name)):
                yield number, int(self.types.node_offsets[number]) + first, values

    def whole_column(self, name: str, dtype: DTypeLike, shifts: Array | None = None) -> Array:
        """(n,) a generated column by global ID, with `shifts[node type]` added."""
        whole = np.empty(self.manifest.num_nodes, dtype)
        for type, first, values in self.node_column(name):
            whole[first : first + len(values)] = values + (0 if shifts is None else shifts[type])
        return whole


@dataclass(frozen=True)
class Family:
    context: Context
    # All parts of a partition, or one part, or one subset.
    pieces: list[StoredPiece]
    parent: Subject | None
    # The file and dtype of a partition's assignment.
    assignment: tuple[str, DTypeLike] | None = None

    @cached_property
    def node_offsets(self) -> Array:
        """The parent's node offsets. Without a parent, they follow from what the parts own."""
        if self.parent is not None:
            return self.parent.types.node_offsets
        counts = np.zeros(len(self.pieces[0].types.node_counts) + 1, np.int64)
        for piece in self.pieces:
            for type, _, owners in piece.node_column(OWNER):
                counts[type + 1] += np.count_nonzero(owners == piece.index)
        return counts.cumsum()

    @cached_property
    def owners(self) -> Array:
        """(N,) by the parent's global ID: a piece owns the nodes at which this is `key(piece)`."""
        if self.assignment is not None:
            return np.fromfile(*self.assignment, offset=DATA_OFFSET)
        (piece,) = self.pieces
        owners = np.ones(self.node_offsets[-1], np.uint8)
        for type, first, ids in piece.node_column(PARENT_ID):
            if piece.record.part:
                ids = ids[self.owner_rows(piece, type, first, len(ids)) == piece.index]
            owners[ids + self.node_offsets[type]] = 0
        return owners

    def key(self, piece: StoredPiece) -> int:
        return 0 if self.assignment is None else piece.index

    def parent_ids(self, piece: StoredPiece) -> Array:
        """(n,) the parent's global ID for each of the piece's."""
        dtype = index_dtype(int(self.node_offsets[-1]))
        return piece.whole_column(PARENT_ID, dtype, self.node_offsets)

    @staticmethod
    def owner_rows(piece: StoredPiece, type: int, first: int, count: int) -> Array:
        """`_owner` for a chunk of `StoredPiece.node_column`."""
        info = piece.generated("node_data", piece.manifest.node_types[type].name, OWNER)
        start = first - int(piece.types.node_offsets[type])
        return piece.read(info, start, start + count)

    def node_name(self, node: int) -> str:
        """How a message names one of the parent's global IDs."""
        type = int(np.searchsorted(self.node_offsets, node, "right")) - 1
        name = self.pieces[0].manifest.node_types[type].name
        return f"the parent's {name} {node - self.node_offsets[type]:,}"


def columns_by_type(subject: Subject) -> ColumnsByType:
    """The arrays that only decode a column are left out."""
    columns: ColumnsByType = {}
    for info in subject.manifest.arrays:
        if info.role != "split" and not info.part:
            columns.setdefault((info.role, info.type), {})[info.name] = info
    return columns


def bytes_needed(parent_nodes: int, owner_bytes: int, piece_nodes: int, halo: int) -> int:
    """The owner of each of the parent's nodes, and the ID and depth of each of one piece's."""
    per_node = index_dtype(parent_nodes).itemsize + np.min_scalar_type(halo + 1).itemsize
    return parent_nodes * owner_bytes + piece_nodes * per_node
