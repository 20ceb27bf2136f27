"""DIMACS graphs: `p KIND n m`, and then arcs `a u v ...` or undirected edges `e u v ...`."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
from msgspec.structs import replace

from graphprep.recipe.table_specs import END_NAMES, ReadOptions
from graphprep.runtime.doubts import doubt
from graphprep.runtime.errors import InputError
from graphprep.runtime.wording import counted, excerpt
from graphprep.tables.arrow import texts, to_arrow, to_numpy
from graphprep.tables.readers.line_blocks import (
    LineBlock,
    LineFields,
    first_rows,
    header_line,
    line_blocks,
)
from graphprep.tables.readers.reverses import Reverses
from graphprep.tables.readers.rows import RowBatch, Rows

PROBLEM = re.compile(r"p\s+([a-z]+)\s+(\d{1,15})\s+(\d{1,15})", re.ASCII)
# The PACE challenges write edges with no letter before them.
_EDGE = re.compile(r"([ae]?)\s*(\d+\s+\d+.*)", re.ASCII)
_VALUE_NAMES = {("max", 1): ("capacity",), ("min", 3): ("low", "capacity", "cost")}


class DimacsRows(Rows):
    names: Sequence[str]
    decimal = "."

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__([path])
        number, line = header_line(path, options, "c")
        if (problem := PROBLEM.fullmatch(line)) is None:
            cause = f"expected a line such as `p sp NODES EDGES`, not {excerpt(line)}"
            raise InputError(cause, file=path, place=f"line {number:,}")
        self._nodes, self._edges = int(problem[2]), int(problem[3])
        self._options = replace(options, skip_rows=number)
        number, line = header_line(path, self._options, ("c", "n"))
        if (edge := _EDGE.fullmatch(line)) is None:
            cause = f"expected an edge such as `a 1 2 5` or `e 1 2`, not {excerpt(line)}"
            raise InputError(cause, file=path, place=f"line {number:,}")
        self._letter, values = edge[1], len(edge[2].split()) - 2
        usual = ["weight"] if values == 1 else [f"value_{at}" for at in range(values)]
        self.names = (*END_NAMES, *_VALUE_NAMES.get((problem[1], values), usual))
        self.stated_ids = (range(1, self._nodes + 1),) * 2
        self.sample = first_rows(self)
        self.is_undirected = self._letter != "a" and self._lacks_reverses()
        sizes = f"{counted(self._nodes, 'node')} and {counted(self._edges, 'edge')}"
        self.description = f"DIMACS `p {problem[1]}` graph of {sizes}"

    def batches(self, wanted: Sequence[int], chunk_bytes: int) -> Iterator[Callable[[], RowBatch]]:
        self._counts: list[int] = []
        blocks = line_blocks(self.files[0], self._options, chunk_bytes)
        return (partial(self._decode, block) for block in blocks)

    def check_whole(self) -> None:
        found = sum(self._counts)
        # The published files count an undirected edge once or twice, however they list it.
        as_counted_otherwise = 2 * found if self.is_undirected else found / 2
        if self._edges != found and (self._letter == "a" or self._edges != as_counted_otherwise):
            cause = f"it has {counted(found, 'edge')}, but its `p` line says {self._edges:,}"
            raise InputError(cause, file=self.name, remedy="Download or copy it again.")
        if self._edges > found and self._options.format is None:
            doubt(
                f"it has {counted(found, 'edge')}, and its `p` line says {self._edges:,}, which is "
                "read as counting both directions; --format dimacs confirms that, but if the file "
                "was cut short, download or copy it again",
                file=self.name,
            )

    def _lacks_reverses(self) -> bool:
        reverses = Reverses(self._edges)
        for decode in self.batches((), 2**20):
            columns = decode().columns
            reverses.add(to_numpy(columns[0]), to_numpy(columns[1]))
        if not reverses.for_all and reverses.for_some and self._options.format is None:
            doubt(
                "only some of its edges are listed both ways, so those are stored twice in each "
                "direction, which --format dimacs confirms; to store them once, pass "
                "--format dimacs --dedup",
                file=self.name,
            )
        return not reverses.for_all

    def _decode(self, block: LineBlock) -> RowBatch:
        fields, first = LineFields(block, "c"), len(self._letter)
        filled = np.flatnonzero(fields.widths)
        letters = fields.take(fields.starts[filled])
        is_node = to_numpy(pc.is_in(letters, texts(["n"])))
        if is_node.any():
            fields.skipped["node descriptor (`n`)"] = int(is_node.sum())
        is_edge = fields.widths[filled] == first + len(self.names)
        if self._letter:
            is_edge &= to_numpy(pc.is_in(letters, texts([self._letter])))
        is_right = np.ones(len(fields.widths), bool)
        is_right[filled] = is_edge | is_node
        fields.require(is_right, f"`{' '.join([self._letter, *self.names]).strip()}`")
        lines = filled[~is_node]
        starts = fields.starts[lines] + first
        columns = [to_arrow(fields.node_numbers(starts + at, self._nodes)) for at in (0, 1)]
        columns += [fields.take(starts + at) for at in range(2, len(self.names))]
        self._counts.append(len(lines))
        return fields.batch(dict(enumerate(columns)), lines)
