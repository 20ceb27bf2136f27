"""A set of PyG's graphs. It is walked once, into scratch files, since it may not fit in memory."""

from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from graphprep.recipe.type_names import GRAPHS
from graphprep.runtime.chunks import rows_in, spans
from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import InputError
from graphprep.runtime.sizes import MIB
from graphprep.runtime.spill import SpillFile, unique_path
from graphprep.sources.assembly import Assembly, ColumnValues, split_of
from graphprep.sources.io.table import HashedTable
from graphprep.sources.objects.pyg_links import LABEL_INDEXES, pairs_of
from graphprep.sources.objects.pyg_values import add_attribute, as_values, lists_ids, role_of
from graphprep.store.manifest import Role


class _SpillTable(HashedTable):
    def __init__(self, name: str, file: SpillFile) -> None:
        self.name, self._file, self.size, self.rows = name, file, file.nbytes, file.rows
        self.dtype, self.row_shape = file.dtype, file.row_shape
        self._digest_prefix = repr((file.dtype, file.row_shape)).encode()

    def _arrays(self, chunk_bytes: int) -> Iterator[Array]:
        step = rows_in(chunk_bytes, 8 * self._file.row_bytes // self._file.dtype.itemsize)
        return (self._file.read(*span) for span in spans(0, self._file.rows, step))


class _GatheredAttribute:
    """One attribute of all the graphs, end to end."""

    def __init__(self, name: str, scratch: Path) -> None:
        self.name, self.lengths, self.is_uniform = name, array("q"), True
        self._path, self._held = unique_path(scratch, "graphs"), bytearray()
        self._texts: list[str] = []
        self._file: SpillFile | None = None

    def add(self, graph: int, values: ColumnValues | None) -> None:
        self.pad(graph)
        values = values.toarray() if values is not None and hasattr(values, "toarray") else values
        self.lengths.append(0 if values is None else len(values))
        if isinstance(values, list):
            self._texts += values
        elif values is None:
            self.is_uniform = False
        elif values.size:
            file = self._file = self._file or SpillFile(self._path, values.dtype, values.shape[1:])
            self.is_uniform &= (file.dtype, file.row_shape) == (values.dtype, values.shape[1:])
            self._held += values.tobytes()
            if len(self._held) >= MIB:
                self._flush()

    def pad(self, graphs: int) -> None:
        """A graph that lacks the attribute has no rows of it."""
        self.lengths.extend([0] * (graphs - len(self.lengths)))

    def values(self, rows_per_graph: int = 1) -> ColumnValues | None:
        """With `rows_per_graph`, each graph's rows become one. None if they cannot be a column."""
        self._flush()
        file = self._file
        if file is None:
            return self._texts if self.is_uniform and self._texts and rows_per_graph == 1 else None
        if not self.is_uniform or self._texts:
            return None
        if rows_per_graph > 1:
            shape = (rows_per_graph, *file.row_shape)
            file = SpillFile(file.path, file.dtype, shape, len(self.lengths))
        return _SpillTable(self.name, file)

    def whole(self) -> Array:
        assert self._file is not None
        return self._file.read(0, self._file.rows)

    def _flush(self) -> None:
        if self._file is not None:
            self._file.append(np.frombuffer(self._held, np.uint8))
            self._held = bytearray()


def add_graph_set(assembly: Assembly, graphs: Iterable[Any], scratch: Path) -> None:
    edges, nodes = _GatheredAttribute("edge_index", scratch), array("q")
    gathered: dict[str, _GatheredAttribute] = {}
    for number, data in enumerate(graphs):
        if not hasattr(data, "stores") or hasattr(data, "edge_types"):
            cause = f"graph {number} is a {type(data).__name__}, and a set must hold only `Data`"
            raise InputError(cause, file=assembly.name, remedy="Convert each graph by itself.")
        own = dict(data.stores[0].items())
        if own.keys() & LABEL_INDEXES:
            cause = "a set of graphs cannot have links to predict"
            remedy = "Pass RandomLinkSplit's three graphs as a tuple, or one graph by itself."
            raise InputError(cause, file=assembly.name, remedy=remedy)
        pairs = pairs_of(own.pop("edge_index", None), f"edge_index of graph {number}")
        edges.add(number, pairs.astype(np.int64, copy=False))
        nodes.append(data.num_nodes)
        own.pop("num_nodes", None)
        for name, value in own.items():
            if name not in gathered:
                gathered[name] = _GatheredAttribute(name, scratch)
            gathered[name].add(number, None if lists_ids(name) else as_values(value))
    assembly.add_nodes(sum(nodes))
    assembly.set_graphs(nodes, edges.lengths)
    assembly.add_edges(edges.values() or np.empty((0, 2), np.int64))
    for name in sorted(gathered):
        gathered[name].pad(len(nodes))
        _add_gathered(assembly, gathered[name], nodes, edges.lengths)


def _add_gathered(
    assembly: Assembly, attribute: _GatheredAttribute, nodes: "array[int]", edges: "array[int]"
) -> None:
    name, lengths = attribute.name, attribute.lengths
    role: Role | None = role_of(name, lengths == nodes, lengths == edges)
    if role is None and len(set(lengths)) == 1:
        role = "graph_data"
    values = attribute.values(lengths[0] if role == "graph_data" else 1)
    if role is None or values is None:
        why = "it lacks rows of one type and shape for every node, edge or graph"
        assembly.leave_out(name, why)
        return
    split = split_of(name.removesuffix("_mask")) if name.endswith("_mask") else None
    if split and role == "edge_data":
        raise InputError(
            f"a set of graphs cannot hold edges out, as {name} does", file=assembly.name
        )
    if split and getattr(values, "dtype", None) == np.dtype(bool):
        assembly.add_split(split, attribute.whole(), GRAPHS if role == "graph_data" else None)
    else:
        add_attribute(assembly, role, name, values)
