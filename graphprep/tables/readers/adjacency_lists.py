"""Adjacency lists: each line is a node, and then its neighbours."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from graphprep.recipe.table_specs import END_NAMES, ReadOptions
from graphprep.tables.arrow import texts
from graphprep.tables.readers.line_blocks import (
    LineBlock,
    LineFields,
    first_rows,
    line_blocks,
)
from graphprep.tables.readers.rows import RowBatch, Rows


@dataclass(frozen=True)
class ListLayout:
    options: ReadOptions
    separators: str
    comment: str
    # The second field of each line is its number of neighbours.
    has_degrees: bool = False

    @property
    def first_neighbour(self) -> int:
        return 2 if self.has_degrees else 1

    def blocks(self, files: Sequence[Path], chunk_bytes: int) -> Iterator[LineBlock]:
        return (block for path in files for block in line_blocks(path, self.options, chunk_bytes))

    def fields(self, block: LineBlock) -> LineFields:
        return LineFields(block, self.comment, self.separators)


class AdjacencyListRows(Rows):
    def __init__(self, files: Sequence[Path], layout: ListLayout) -> None:
        super().__init__(files)
        self._layout = layout
        self.names, self.listed_nodes = END_NAMES, [_LoneNodes(files, layout)]
        self.sample = first_rows(self)
        degree = ", its degree" if layout.has_degrees else ""
        self.description = f"adjacency list: a node{degree} and the targets of its edges on a line"

    def batches(self, wanted: Sequence[int], chunk_bytes: int) -> Iterator[Callable[[], RowBatch]]:
        return (partial(self._decode, b) for b in self._layout.blocks(self.files, chunk_bytes))

    def _decode(self, block: LineBlock) -> RowBatch:
        fields = self._layout.fields(block)
        if self._layout.has_degrees:
            degrees = np.full(len(fields.widths), -1)
            degrees[fields.widths > 1] = fields.integers(np.flatnonzero(fields.place == 1))
            is_right = (fields.widths == 0) | ((degrees == fields.widths - 2) & (degrees >= 0))
            fields.require(is_right, "a node, its degree and that many neighbours")
        neighbours = np.flatnonzero(fields.place >= self._layout.first_neighbour)
        lines = fields.line[neighbours]
        columns = {0: fields.take(fields.starts[lines]), 1: fields.take(neighbours)}
        return fields.batch(columns, lines)


class _LoneNodes(Rows):
    names = ("node",)
    description = "the nodes that have no neighbour on their line"

    def __init__(self, files: Sequence[Path], layout: ListLayout) -> None:
        super().__init__(files)
        self._layout = layout
        self.sample = [texts([])]

    def batches(self, wanted: Sequence[int], chunk_bytes: int) -> Iterator[Callable[[], RowBatch]]:
        return (partial(self._decode, b) for b in self._layout.blocks(self.files, chunk_bytes))

    def _decode(self, block: LineBlock) -> RowBatch:
        fields = self._layout.fields(block)
        lines = np.flatnonzero(fields.widths == self._layout.first_neighbour)
        return fields.batch({0: fields.take(fields.starts[lines])}, lines)
