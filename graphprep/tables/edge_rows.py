"""The rows of all edge tables, each with its kind: a split, two node types and a relation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphprep.runtime.chunks import rows_in
from graphprep.runtime.dtypes import Array
from graphprep.sources.io.table import HashedTable, RowBuffer
from graphprep.sources.mixed_edges import RowCounter
from graphprep.tables.fractions import Cuts, pair_hashes
from graphprep.tables.ids.numbering import NO_NODE
from graphprep.tables.spool import Spool

DROPPED = -1
_FIELD_BITS = (8, 12, 16, 12)


class EdgeKind(NamedTuple):
    """Packed into one integer by `packed`. Each part is a number, or an array of them."""

    split: int
    src_type: int
    relation: int
    dst_type: int

    @classmethod
    def unpacked(cls, key: int) -> "EdgeKind":
        return cls(*map(int, np.unravel_index(key, [2**bits for bits in _FIELD_BITS])))


def packed(*parts: int | Array) -> Array:
    key = np.zeros(1, np.int64)
    for part, bits in zip(parts, _FIELD_BITS, strict=True):
        key = (key << bits) + part
    return key


@dataclass(frozen=True, eq=False)
class EdgeRows:
    """The rows of one edge table. A relation or split that all rows share is a plain number."""

    nodes: Spool
    node_offsets: Array
    # None where each end's type follows from its ID.
    types: tuple[int, int] | None
    relation: int | Spool
    split: int | Spool | Cuts
    has_dangling: bool

    @property
    def only_kind(self) -> int | None:
        if self.types is None or self.has_dangling:
            return None
        if not isinstance(self.relation, int) or not isinstance(self.split, int):
            return None
        return int(packed(self.split, self.types[0], self.relation, self.types[1])[0])

    def read(self) -> Iterator[tuple[Array, Array]]:
        """Global (source, destination), and packed kinds or DROPPED: one, if all rows have one."""
        relation_of, split_of = self._code_reader(self.relation), self._code_reader(self.split)
        for ends in self.nodes.column("nodes"):
            types = self.types or np.searchsorted(self.node_offsets, ends.T, "right") - 1
            kinds = packed(split_of(ends), types[0], relation_of(ends), types[1])
            if self.has_dangling:
                kinds = np.where(np.minimum(*ends.T) == NO_NODE, DROPPED, kinds)
            yield ends, kinds

    def _code_reader(self, part: int | Spool | Cuts) -> Callable[[Array], int | Array]:
        """A function from the next rows' ends to the codes of their relations or splits."""
        if isinstance(part, Spool):
            codes = RowBuffer(part.column("value"))
            return lambda ends: codes.take(len(ends))
        if isinstance(part, Cuts):
            return lambda ends: part.split_of(pair_hashes(part.seed, ends))
        return lambda _: part


@dataclass(frozen=True, eq=False)
class EdgeKinds:
    """The kinds that occur, DROPPED first, and what becomes of the rows of each."""

    keys: Array
    # Each kind's relation, and its group of rows. The first groups are those of the relations.
    relations: Array
    groups: Array
    # (kinds, 2): the node types of each kind's source and destination.
    node_types: Array

    def of(self, keys: Array) -> Array:
        return np.searchsorted(self.keys, keys)


class TrainingEdges(HashedTable):
    """The edges of the train split, in the form that an `EdgeList` describes."""

    def __init__(
        self, name: str, tables: Sequence[EdgeRows], kinds: EdgeKinds, counts: Sequence[int]
    ) -> None:
        self._tables, self._kinds, self._relations = tables, kinds, len(counts)
        self.name, self.rows, self.size = name, sum(counts), sum(t.nodes.nbytes for t in tables)
        self.row_shape = (2 if len(counts) == 1 else 4,)

    def _arrays(self, chunk_bytes: int) -> Iterator[Array]:
        counter, step = RowCounter(self._relations), rows_in(chunk_bytes, 32)
        for table in self._tables:
            for edges, keys in table.read():
                kinds = self._kinds.of(keys)
                groups = self._kinds.groups[kinds]
                if len(table.node_offsets) > 2:
                    edges -= table.node_offsets[self._kinds.node_types[kinds]]
                if not (wanted := (groups >= 0) & (groups < self._relations)).all():
                    edges, groups = edges[np.broadcast_to(wanted, len(edges))], groups[wanted]
                if self._relations > 1 and len(edges):
                    groups = np.broadcast_to(groups, len(edges))
                    edges = np.column_stack([edges, groups, counter.rows(groups)])
                for start in range(0, len(edges), step):
                    yield edges[start : start + step]
