"""A dataset's splits as rows, each with the global IDs of the nodes that it names."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphprep.dtypes import Array
from graphprep.store.manifest import TRIPLES, ArrayInfo, endpoints
from graphprep.store.splits import TYPED_BY, is_link_split
from graphprep.validation.subject import Subject

# Where a link's parts are: (array, column). An array of one column may have no second axis.
_SOURCES = [("edge", 0), ("edge_neg", 0), ("seeds", 0), ("source_node", 0), ("head", 0)]
_SOURCES += [("hr", 0), ("hrt", 0)]
_DESTINATIONS = [("edge", 1), ("edge_neg", 1), ("seeds", 1), ("target_node", 0), ("tail", 0)]
_DESTINATIONS += [("t", 0), ("hrt", 2)]
_RELATIONS = [("relation", 0), ("hr", 1), ("hrt", 1)]
# Pieces leave these out.
_NEGATIVES_OF_ONE_LINK = ("source_node_neg", "target_node_neg", "head_neg", "tail_neg")


class End(NamedTuple):
    array: str
    column: int
    nodes: Array


class Rows(NamedTuple):
    # (rows, columns) by name.
    arrays: dict[str, Array]
    # The last one's owner owns the row.
    ends: list[End]
    edge_types: Array | None


@dataclass(frozen=True)
class Group:
    """Arrays that have a row for each member of a split."""

    subject: Subject
    type: str
    arrays: dict[str, ArrayInfo]

    @property
    def key(self) -> tuple[str, ...]:
        return tuple(sorted(info.key.label() for info in self.arrays.values()))

    @property
    def size(self) -> int:
        return next(iter(self.arrays.values())).shape[0]

    def scan(self) -> Iterator[Rows]:
        width = sum(math.prod(info.shape[1:]) for info in self.arrays.values())
        step = max(self.subject.scanner.budget.chunk_bytes // (8 * max(width, 1)), 1)
        for first in range(0, self.size, step):
            self.subject.scanner.workers.stop_if_asked()
            yield self.read(first, min(first + step, self.size))

    def read(self, start: int, stop: int) -> Rows:
        subject = self.subject
        arrays = {
            name: subject.read(info, start, stop).reshape(stop - start, math.prod(info.shape[1:]))
            for name, info in self.arrays.items()
        }
        if self.type in subject.node_type_ids:
            offset = subject.node_offsets[subject.node_type_ids[self.type]]
            return Rows(arrays, [End("seeds", 0, arrays["seeds"][:, 0] + offset)], None)
        types = next((arrays[name][:, at] for name, at in _RELATIONS if name in arrays), None)
        if self.type != TRIPLES:
            types = np.full(stop - start, subject.edge_type_ids[self.type])
        ends = [
            End(name, at, arrays[name][:, at] + self._offsets(name, side, arrays, types))
            for side, places in enumerate((_SOURCES, _DESTINATIONS))
            for name, at in places
            if name in arrays
        ]
        return Rows(arrays, ends, types)

    def _offsets(
        self, name: str, side: int, arrays: dict[str, Array], types: Array | None
    ) -> Array:
        """The first global ID of the type of each row's node."""
        subject = self.subject
        if TYPED_BY.get(name) in arrays:
            return np.asarray(subject.node_offsets[arrays[TYPED_BY[name]][:, 0]])
        if types is None:
            return subject.node_offsets[:1]
        ends = [subject.node_type_ids[endpoints(type)[side]] for type in subject.edge_type_ids]
        return np.asarray(subject.node_offsets[ends][types])


def split_groups(subject: Subject) -> list[Group]:
    """Those that name nodes. Negative pairs stand alone."""
    groups: dict[tuple[object, ...], Group] = {}
    for info in subject.with_role("split"):
        if not (is_link_split(info) and info.name in _NEGATIVES_OF_ONE_LINK):
            key = (info.split, info.type, info.name == "edge_neg")
            groups.setdefault(key, Group(subject, info.type or "", {})).arrays[info.name] = info
    of_links = {name for name, _ in _SOURCES + _DESTINATIONS}
    return [
        group
        for group in groups.values()
        if group.arrays.keys() & ({"seeds"} if group.type in subject.node_type_ids else of_links)
    ]
