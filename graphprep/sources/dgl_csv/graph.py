"""The graphs of a DGL CSV folder, in DGL's own order: graphs as listed, and nodes by their IDs."""

import re
from dataclasses import dataclass

import numpy as np

from graphprep.recipe.type_names import DEFAULT_NODE_TYPE, GRAPHS
from graphprep.runtime.budget import beyond_budget
from graphprep.runtime.doubts import doubt
from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import InputError, warn
from graphprep.runtime.wording import counted
from graphprep.sources.arrays.names import split_named
from graphprep.sources.assembly import Assembly
from graphprep.sources.dgl_csv.columns import CsvColumns, narrowed
from graphprep.sources.dgl_csv.meta import META, CsvFile, CsvMeta, EdgeCsv, NodeCsv
from graphprep.sources.edge_masks import MaskedEdges, add_masked_edges
from graphprep.sources.io.table import first_true
from graphprep.sources.landmarks import note_unused_files
from graphprep.sources.protocol import Request
from graphprep.sources.source import Source, edge_type_name
from graphprep.store.manifest import Role

# A digit and its comma become text, offsets and several arrays of eight bytes a value.
_GROWTH = 30
_PYARROW_BYTES = 80 * 2**20
_TYPE_NAMES = {"_V": DEFAULT_NODE_TYPE, "_E": "to"}


@dataclass(frozen=True, eq=False)
class _Values:
    columns: dict[str, Array]
    # By split.
    masks: dict[str, Array]


class _IdIndex:
    """Finds the places of IDs, each within its graph, in the order of (graph, ID)."""

    def __init__(self, table: CsvColumns, column: str, graphs: Array) -> None:
        self.file, ids = table.name, table.take_ids(column)
        self._distinct, codes = np.unique(ids, return_inverse=True)
        keys = graphs * len(self._distinct) + codes
        self.order = np.argsort(keys, kind="stable")
        self._keys, self.ids, self.graphs = keys[self.order], ids[self.order], graphs[self.order]
        if (repeats := np.diff(self._keys) == 0).any():
            row = self.order[first_true(repeats)[0] + 1]
            cause = f"the {column} {ids[row]} is listed twice"
            raise InputError(cause, file=self.file, place=f"row {row + 1:,}")

    def find(self, table: CsvColumns, column: str, graphs: Array) -> Array:
        ids = table.take_ids(column, as_text=self.ids.dtype == object)
        found = np.zeros(len(ids), bool)
        places = np.zeros(len(ids), np.int64)
        known = self._distinct
        if ids.dtype != known.dtype:
            # The known IDs are numbers, so some text among these is missing.
            found = np.isin(ids.astype(str), known.astype(str))
        elif len(known):
            codes = known.searchsorted(ids).clip(max=len(known) - 1)
            keys = graphs * len(known) + codes
            places = self._keys.searchsorted(keys).clip(max=len(self._keys) - 1)
            found = (known[codes] == ids) & (self._keys[places] == keys)
        if not found.all():
            (row,) = first_true(~found)
            where = " for this graph" if self.graphs.any() else ""
            cause = f"the {column} {ids[row]} is not listed in {self.file}{where}"
            raise InputError(cause, file=table.name, place=f"row {row + 1:,}")
        return places


def read_graphs(request: Request, meta: CsvMeta) -> Source:
    size = sum(request.tree[table.path].size for table in meta.tables())
    needed = _GROWTH * size + _PYARROW_BYTES
    if needed > request.budget.spare_bytes:
        advice = "One graph's files can be streamed as tables instead, with --nodes."
        raise beyond_budget(f"reading {request.tree.root}", needed, needed, advice)
    request.note(f"{request.tree.root}: DGL's CSV files, whose edges are directed")
    source = _CsvGraphs(request, meta).read()
    note_unused_files(request, [META, *(table.path for table in meta.tables())])
    return source


class _CsvGraphs:
    def __init__(self, request: Request, meta: CsvMeta) -> None:
        self._request, self._meta = request, meta
        self._assembly = Assembly(request, request.tree.root)
        self._graph_ids: _IdIndex | None = None
        self._num_graphs = 1
        self._nodes: dict[str, _IdIndex] = {}

    def read(self) -> Source:
        meta, assembly = self._meta, self._assembly
        of_graphs = self._read_graph_file(meta.graph_data) if meta.graph_data else None
        of_nodes = dict(map(self._read_nodes, meta.node_data))
        is_typed = len(meta.node_data) > 1 or len(meta.edge_data) > 1
        if self._num_graphs > 1 and is_typed:
            cause = "it holds many graphs with several types, and a set of graphs cannot have types"
            raise InputError(cause, file=assembly.name)
        is_set = of_graphs is not None and not is_typed
        is_set &= self._num_graphs > 1 or bool(of_graphs and of_graphs.columns)
        relations = dict(self._read_edges(spec, is_set) for spec in meta.edge_data)
        add_masked_edges(self._request, assembly, relations)
        if assembly.task and any(values.masks for values in of_nodes.values()):
            doubt(
                "both nodes and edges have masks; the task is taken to be on links, so held-out "
                "edges are not in the graph. For a task on nodes, rename the edges' masks",
                file=assembly.name,
            )
        if of_graphs and is_set:
            self._add("graph_data", GRAPHS, of_graphs)
        elif of_graphs:
            for name in (*of_graphs.columns, *of_graphs.masks):
                assembly.leave_out(f"{name} of the graph", "only a set has columns of graphs")
        # The first labels settle the task, so a type with masks comes first.
        for type in sorted(of_nodes, key=lambda type: not of_nodes[type].masks):
            self._add("node_data", type, of_nodes[type])
            self._add_ids(type, is_set)
        return assembly.source()

    def _read_graph_file(self, spec: CsvFile) -> _Values:
        table = self._table(spec)
        self._graph_ids = _IdIndex(table, spec.graph_id_field, np.zeros(table.rows, np.int64))
        self._num_graphs = table.rows
        values = self._values(table, slice(None))
        ids = self._graph_ids.ids[np.argsort(self._graph_ids.order)]
        if not np.array_equal(ids, np.arange(table.rows)):
            values.columns[spec.graph_id_field] = ids
        return values

    def _read_nodes(self, spec: NodeCsv) -> tuple[str, _Values]:
        table, type = self._table(spec), _TYPE_NAMES.get(spec.ntype, spec.ntype)
        self._nodes[type] = _IdIndex(table, spec.node_id_field, self._graphs_of(table, spec))
        self._assembly.add_nodes(table.rows, type)
        return type, self._values(table, self._nodes[type].order)

    def _read_edges(self, spec: EdgeCsv, is_set: bool) -> tuple[str, MaskedEdges]:
        table, names = self._table(spec), [_TYPE_NAMES.get(name, name) for name in spec.etype]
        graphs, ends = self._graphs_of(table, spec), []
        for type, column in ((names[0], spec.src_id_field), (names[2], spec.dst_id_field)):
            if type not in self._nodes:
                raise InputError(f"{META} lists no nodes of its type {type!r}", file=table.name)
            ends.append(self._nodes[type].find(table, column, graphs))
        pairs, order = np.column_stack(ends), np.argsort(graphs, kind="stable")
        values = self._values(table, order)
        if is_set:
            owners = self._nodes[names[0]].graphs, graphs
            nodes, edges = (np.bincount(of, minlength=self._num_graphs) for of in owners)
            self._assembly.set_graphs(nodes, edges)
            pairs -= (np.cumsum(nodes) - nodes)[graphs, None]
        if is_set and values.masks:
            cause = "a set of graphs has no link task, so these masks hold no edge out"
            doubt(cause, file=table.name)
            masks = {f"{split}_mask": mask for split, mask in values.masks.items()}
            values = _Values(values.columns | masks, {})
        columns = {name: narrowed(column) for name, column in values.columns.items()}
        return edge_type_name(names, table.name), MaskedEdges(pairs[order], columns, values.masks)

    def _table(self, spec: CsvFile) -> CsvColumns:
        table = CsvColumns(self._request.tree[spec.path], self._meta.delimiter)
        self._request.note(f"  {spec.path}: {counted(table.rows, 'row')}")
        return table

    def _graphs_of(self, table: CsvColumns, spec: CsvFile) -> Array:
        """Each row's graph, as its row in the file of graphs."""
        first, column = np.zeros(table.rows, np.int64), spec.graph_id_field
        if self._graph_ids and (column in table.texts or self._num_graphs > 1):
            return np.asarray(self._graph_ids.order[self._graph_ids.find(table, column, first)])
        if column in table.texts and len(np.unique(table.take_ids(column))) > 1:
            cause = f"its {column} names several graphs, but {META} has no graph_data"
            remedy = f"List the graphs in a file with the column {column}, and name it there."
            raise InputError(cause, file=table.name, remedy=remedy)
        return first

    def _values(self, table: CsvColumns, order: Array | slice) -> _Values:
        found = _Values({}, {})
        for name in list(table.texts):
            if not name or re.fullmatch(r"Unnamed: \d+", name):
                self._assembly.leave_out("a column with no name", "DGL ignores it too")
            elif (values := table.take_values(name)) is None:
                self._assembly.leave_out(name, "it is empty")
            elif (split := split_named(name)) and "mask" in name.lower():
                if values.dtype == object or not np.isin(np.nan_to_num(values), (0, 1)).all():
                    raise InputError(f"{name} is not all true or false", file=table.name)
                found.masks[split] = values[order] == 1
            else:
                found.columns[name] = values[order]
                if values.dtype == object:
                    self._request.note(f"  {name} is text, because not all of it is numbers")
                if name != "label" and values.dtype.kind == "f" and np.isnan(values).any():
                    warn(f"{table.name}: {name} has empty or NaN fields, stored as NaN")
        return found

    def _add(self, role: Role, type: str, values: _Values) -> None:
        for name, column in values.columns.items():
            if name == "label":
                self._assembly.add_labels(role, column, type)
            else:
                self._assembly.add_column(role, name, narrowed(column), type)
        for split, mask in values.masks.items():
            self._assembly.add_split(split, mask, type)

    def _add_ids(self, type: str, is_set: bool) -> None:
        nodes = self._nodes[type]
        places = np.arange(len(nodes.ids)) - nodes.graphs.searchsorted(nodes.graphs)
        if not is_set:
            self._assembly.add_original_ids(nodes.ids, type)
        elif not np.array_equal(nodes.ids, places):
            # They repeat from graph to graph, so they could not be looked up as original IDs.
            self._assembly.add_column("node_data", "node_id", nodes.ids, type)
