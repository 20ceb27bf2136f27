"""The dataset under test. Checks read it in pieces and never map it, to stay inside the budget."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from graphprep.dtypes import Array
from graphprep.scanning import Scanner
from graphprep.store.arrays import read_rows, scan_rows
from graphprep.store.manifest import GRAPHS, ArrayInfo, Manifest, Role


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
    def id_counts(self) -> dict[str, int]:
        """How many there are of each thing that a split may list."""
        counts = {node_type.name: node_type.count for node_type in self.manifest.node_types}
        return (
            counts
            if self.manifest.num_graphs is None
            else counts | {GRAPHS: self.manifest.num_graphs}
        )

    def required(self, role: Role, name: str) -> ArrayInfo:
        """An array that the manifest check has found."""
        info = self.manifest.find(role, name)
        assert info is not None
        return info

    def with_role(self, role: Role) -> list[ArrayInfo]:
        return [info for info in self.manifest.arrays if info.role == role]

    def read(self, info: ArrayInfo, start: int = 0, stop: int | None = None) -> Array:
        return read_rows(self.path, info, start, info.shape[0] if stop is None else stop)

    def scan(
        self, info: ArrayInfo, start: int = 0, stop: int | None = None
    ) -> Iterator[tuple[int, Array]]:
        for piece in scan_rows(self.path, info, self.scanner.budget.chunk_bytes, start, stop):
            self.scanner.workers.stop_if_asked()
            yield piece
