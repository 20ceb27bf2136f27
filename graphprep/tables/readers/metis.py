"""METIS graphs: a header `n m [fmt [ncon]]`, and then the neighbours of node i on line i."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from graphprep.recipe.table_specs import END_NAMES, ReadOptions
from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import InputError
from graphprep.runtime.wording import counted, excerpt
from graphprep.tables.arrow import to_arrow
from graphprep.tables.readers.line_blocks import (
    LineBlock,
    LineFields,
    first_rows,
    header_line,
    line_blocks,
)
from graphprep.tables.readers.rows import RowBatch, Rows

_HEADER = re.compile(r"(\d{1,15})\s+(\d{1,15})(?:\s+([01]{1,3})(?:\s+(\d{1,3}))?)?", re.ASCII)
_COMMENT = re.compile(r"^[^\S\n]*%", re.MULTILINE | re.ASCII)


@dataclass(frozen=True)
class MetisHeader:
    nodes: int
    edges: int
    # The names of the numbers that begin each line.
    node_columns: Sequence[str]
    has_edge_weights: bool

    @classmethod
    def parse(cls, line: str) -> "MetisHeader | None":
        if (found := _HEADER.fullmatch(line.strip())) is None:
            return None
        has_sizes, has_weights, has_edge_weights = (d == "1" for d in (found[3] or "").zfill(3))
        columns, count = ["size"] if has_sizes else [], int(found[4] or 1)
        if has_weights:
            columns += [f"weight_{at}" for at in range(count)] if count > 1 else ["weight"]
        return cls(int(found[1]), int(found[2]), columns, has_edge_weights)

    @property
    def fields_per_edge(self) -> int:
        return 2 if self.has_edge_weights else 1


class _MetisLines(Rows):
    """The lines below the header. An empty one is a node without edges."""

    decimal = "."

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__([path])
        number, line = header_line(path, options, "%")
        if (header := MetisHeader.parse(line)) is None:
            cause = f"expected METIS's numbers of nodes and edges, not {excerpt(line)}"
            raise InputError(cause, file=path, place=f"line {number:,}")
        self._header, self._options = header, replace(options, skip_rows=number)

    def _blocks(self, chunk_bytes: int) -> Iterator[tuple[LineBlock, int]]:
        """Each block, with the node of its first line."""
        self._next_node = 1
        for block in line_blocks(self.files[0], self._options, chunk_bytes):
            yield block, self._next_node
            comments = len(_COMMENT.findall(block.text)) if "%" in block.text else 0
            self._next_node += block.text.count("\n") + 1 - comments

    def _fields(self, block: LineBlock, first_node: int) -> tuple[LineFields, Array]:
        """The checked fields, and the node of each line."""
        fields, header = LineFields(block, "%"), self._header
        nodes = first_node + np.arange(len(fields.widths))
        is_surplus = nodes > header.nodes
        expected = f"no more than the {counted(header.nodes, 'node')} that its header states"
        fields.require(~is_surplus | (fields.widths == 0), expected)
        rest = fields.widths - len(header.node_columns)
        is_whole = (rest >= 0) & (rest % header.fields_per_edge == 0)
        fields.require(is_surplus | is_whole, "the weights that its header announces")
        return fields, nodes


class MetisRows(_MetisLines):
    """Each edge is listed at both of its ends, and so is a row in each direction."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        header = self._header
        self.names = (*END_NAMES, "weight") if header.has_edge_weights else END_NAMES
        self.stated_ids = (range(1, header.nodes + 1),) * 2
        if header.node_columns:
            self.listed_nodes = [_MetisNodes(path, options)]
        self.sample = first_rows(self)
        sizes = f"{counted(header.nodes, 'node')} and {counted(header.edges, 'edge')}"
        self.description = f"METIS graph of {sizes}"

    def batches(self, wanted: Sequence[int], chunk_bytes: int) -> Iterator[Callable[[], RowBatch]]:
        self._counts: list[int] = []
        return (partial(self._decode, *block) for block in self._blocks(chunk_bytes))

    def check_whole(self) -> None:
        header, found, lines = self._header, sum(self._counts), self._next_node - 1
        # Some programs write directed graphs so, and count each entry as an edge.
        if found != 2 * header.edges and (found != header.edges or lines < header.nodes):
            cause = f"it lists {found:,} neighbours, but its header implies {2 * header.edges:,}"
        elif lines < header.nodes and header.node_columns:
            cause = f"it has lines for {lines:,} nodes, but its header says {header.nodes:,}"
        else:
            return
        raise InputError(cause, file=self.name, remedy="Download or copy it again.")

    def _decode(self, block: LineBlock, first_node: int) -> RowBatch:
        (fields, nodes), header = self._fields(block, first_node), self._header
        place = fields.place - len(header.node_columns)
        neighbours = np.flatnonzero((place >= 0) & (place % header.fields_per_edge == 0))
        lines = fields.line[neighbours]
        targets = fields.node_numbers(neighbours, header.nodes)
        columns = {0: to_arrow(nodes[lines]), 1: to_arrow(targets)}
        if header.has_edge_weights:
            columns[2] = fields.take(neighbours + 1)
        self._counts.append(len(lines))
        return fields.batch(columns, lines)


class _MetisNodes(_MetisLines):
    description = "the nodes' own numbers, at the start of each line"

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        self.names = ("node", *self._header.node_columns)
        self.sample = first_rows(self)

    def batches(self, wanted: Sequence[int], chunk_bytes: int) -> Iterator[Callable[[], RowBatch]]:
        return (partial(self._decode, *block) for block in self._blocks(chunk_bytes))

    def _decode(self, block: LineBlock, first_node: int) -> RowBatch:
        fields, nodes = self._fields(block, first_node)
        lines = np.flatnonzero(nodes <= self._header.nodes)
        places = range(len(self._header.node_columns))
        columns = [to_arrow(nodes[lines]), *(fields.take(fields.starts[lines] + p) for p in places)]
        return fields.batch(dict(enumerate(columns)), lines)
