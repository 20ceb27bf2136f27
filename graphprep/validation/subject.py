"""The dataset under test. Checks read it in pieces and never map it, to stay inside the budget."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from graphprep.dtypes import Array
from graphprep.scanning import Scanner
from graphprep.store.arrays import read_rows, scan_rows
from graphprep.store.encodings import TextColumn, decode, parts_of
from graphprep.store.manifest import ArrayInfo, Manifest, Role
from graphprep.store.splits import IdCounts


@dataclass(frozen=True)
class Subject:
    path: Path
    manifest: Manifest
    scanner: Scanner

    @cached_property
    def node_offsets(self) -> Array:
        return np.cumsum([0, *(node_type.count for node_type in self.manifest.node_types)])

    @cached_property
    def node_type_ids(self) -> dict[str, int]:
        return {node_type.name: index for index, node_type in enumerate(self.manifest.node_types)}

    @cached_property
    def edge_type_ids(self) -> dict[str, int]:
        return {edge_type.name: index for index, edge_type in enumerate(self.manifest.edge_types)}

    @cached_property
    def node_counts(self) -> dict[str, int]:
        return {node_type.name: node_type.count for node_type in self.manifest.node_types}

    @cached_property
    def id_counts(self) -> IdCounts:
        relations = sum(not edge_type.reverse_of for edge_type in self.manifest.edge_types)
        return IdCounts(self.node_counts, relations, self.manifest.num_graphs)

    @cached_property
    def twins(self) -> dict[str, str]:
        """For each type that has one, the type that holds its reversed edges."""
        types = self.manifest.edge_types
        pairs = {entry.name: entry.reverse_of for entry in types if entry.reverse_of}
        own = {entry.name: entry.name for entry in types if entry.symmetric}
        return own | pairs | {forward: reverse for reverse, forward in pairs.items()}

    def required(self, role: Role, name: str) -> ArrayInfo:
        """An array that the manifest check has found."""
        info = self.manifest.find(role, name)
        assert info is not None
        return info

    def with_role(self, role: Role) -> list[ArrayInfo]:
        return [info for info in self.manifest.arrays if info.role == role]

    def read(self, info: ArrayInfo, start: int = 0, stop: int | None = None) -> Array:
        return read_rows(self.path, info, start, info.shape[0] if stop is None else stop)

    def parts(self, info: ArrayInfo) -> dict[str, ArrayInfo]:
        return parts_of(self.manifest, info)

    def decoded(self, info: ArrayInfo, start: int = 0, stop: int | None = None) -> Array:
        """Rows as `Dataset.gather` gives them."""
        parts = self.parts(info)
        if info.encoding == "utf8":
            offsets = self.read(parts["offsets"], start, None if stop is None else stop + 1)
            data = self.read(info, int(offsets[0]), int(offsets[-1]))
            return np.array(list(TextColumn(data, offsets - offsets[0])), object)
        values = {part: self.read(at) for part, at in parts.items()}
        return decode(info.encoding, values, self.read(info, start, stop))

    def scan(
        self, info: ArrayInfo, start: int = 0, stop: int | None = None
    ) -> Iterator[tuple[int, Array]]:
        for piece in scan_rows(self.path, info, self.scanner.budget.chunk_bytes, start, stop):
            self.scanner.workers.stop_if_asked()
            yield piece
