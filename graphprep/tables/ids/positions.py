"""Numbering where every type's IDs are known to be 0..N-1: a matrix, or rows with no ID column."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import InputError
from graphprep.tables.arrow import to_numpy
from graphprep.tables.ids.numbering import EXAMPLES, NO_NODE, NumberedNodes, dense_note
from graphprep.tables.names import type_name
from graphprep.tables.placing import sorted_marking_firsts
from graphprep.tables.readers.cells import integers_of
from graphprep.tables.readers.rows import RowBatch, Rows
from graphprep.tables.spool import Spool, SpoolFolder


class Positions:
    """Types must be declared in the order of their names."""

    def __init__(self, scratch: SpoolFolder) -> None:
        self._scratch = scratch
        self._nodes: dict[str, range] = {}
        self._strays: dict[str, Spool] = defaultdict(scratch.spool)
        self._has_missing = False

    def is_declared(self, type: str) -> bool:
        return type in self._nodes

    def declare_rows(self, type: str, count: int) -> range:
        first = sum(map(len, self._nodes.values()))
        nodes = self._nodes.setdefault(type, range(first, first + count))
        if len(nodes) != count:
            raise InputError(f"one table of {type} has {len(nodes):,} rows, and another {count:,}")
        return nodes

    def prepare(
        self, rows: Rows, batch: RowBatch, columns: Sequence[int], types: Sequence[Any]
    ) -> tuple[Array, list[tuple[str, Array]]]:
        nodes, strays = np.empty((len(batch), len(columns)), np.int64), []
        for at, (column, type) in enumerate(zip(columns, types, strict=True)):
            values = integers_of(rows, batch, column)
            ids = to_numpy(values)
            nodes[:, at] = ids + self._nodes[type].start
            outside = ids.view(np.uint64) >= len(self._nodes[type])
            if values.null_count:
                missing = to_numpy(values.is_null())
                nodes[missing, at], outside = NO_NODE, outside & ~missing
                self._has_missing = True
            if outside.any():
                nodes[outside, at] = NO_NODE
                strays.append((type, ids[outside]))
        return nodes, strays

    def add(self, prepared: tuple[Array, list[tuple[str, Array]]]) -> Array:
        for type, ids in prepared[1]:
            self._strays[type].append(key=ids)
        return prepared[0]

    def end_declarations(self) -> None:
        pass

    def end_nodes(self) -> None:
        pass

    def finish(self, spools: Sequence[Spool]) -> tuple[NumberedNodes, list[Spool]]:
        counts = {type_name(type): len(nodes) for type, nodes in self._nodes.items()}
        strays, examples = 0, list[str]()
        if self._has_missing:
            strays, examples = 1, [""]
        for spool in self._strays.values():
            for records, is_first in sorted_marking_firsts(spool, self._scratch):
                ids = to_numpy(records["key"])[is_first]
                strays += len(ids)
                examples += map(str, ids[: EXAMPLES - len(examples)])
        numbered = NumberedNodes(
            counts,
            notes=[f"{type}: {dense_note(count)}" for type, count in counts.items()],
            declared=sum(counts.values()),
            strays=strays,
            stray_examples=examples,
        )
        return numbered, list(spools)
