"""The TU collection's sets of graphs: `NAME_A.txt`, `NAME_graph_indicator.txt` and the rest."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from graphprep.recipe.schema import Recipe
from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import InputError, LimitError
from graphprep.runtime.wording import counted, some_of
from graphprep.sources.arrays.members import decoded
from graphprep.sources.assembly import Assembly
from graphprep.sources.checked_ids import whole_numbers
from graphprep.sources.graphbolt.table_views import Mapped, Scattered
from graphprep.sources.io.csv_table import CsvTable
from graphprep.sources.io.table import Chunk, ChunkOptions, Table, View, first_true
from graphprep.sources.io.tree import Tree
from graphprep.sources.landmarks import files_in, named_origin, note_unused_files, tree_around
from graphprep.sources.mixed_edges import RowCounter
from graphprep.sources.ogb.contents import MAX_GRAPHS
from graphprep.sources.protocol import Origin, Request, SourceFormat
from graphprep.sources.source import Source
from graphprep.store.manifest import Role

_INDICATOR, _EDGES = "_graph_indicator.txt", "_A.txt"
_COLUMNS: dict[str, tuple[Role, str]] = {
    "node_attributes": ("node_data", "feat"),
    "node_labels": ("node_data", "node_labels"),
    "edge_attributes": ("edge_data", "feat"),
    "edge_labels": ("edge_data", "edge_labels"),
    "graph_attributes": ("graph_data", "graph_attributes"),
}


class _EdgesByGraph(View):
    """Rows of (graph, source, destination), with IDs that start at 0 in each graph."""

    def __init__(self, table: Table, node_offsets: Array) -> None:
        super().__init__(table)
        self.dtype, self.row_shape, self._offsets = np.dtype(np.int64), (3,), node_offsets

    def _chunks(self, options: ChunkOptions) -> Iterator[Chunk]:
        for chunk in self.tables[0].chunks(options):
            ids = whole_numbers(chunk.decode(), self, chunk.first_row)
            if (bad := (ids < 1) | (ids > self._offsets[-1])).any():
                where = first_true(bad)
                cause = f"node {ids[where]} is not between 1 and {self._offsets[-1]:,}"
                raise self.error(chunk.first_row + where[0], cause)
            graphs = self._offsets.searchsorted(ids - 1, "right") - 1
            if (bad := graphs[:, 0] != graphs[:, 1]).any():
                (row,) = first_true(bad)
                cause = "the edge joins the graphs {} and {}".format(*graphs[row] + 1)
                raise self.error(chunk.first_row + row, cause)
            local = ids - 1 - self._offsets[graphs]
            yield Chunk.of(chunk.first_row, np.column_stack([graphs[:, 0], local]))


class _Places(View):
    """Each edge's row once the edges come graph by graph."""

    def __init__(self, edges: _EdgesByGraph, sizes: Array) -> None:
        super().__init__(edges)
        self.row_shape, self._starts = (), np.cumsum(sizes) - sizes

    def _chunks(self, options: ChunkOptions) -> Iterator[Chunk]:
        counter = RowCounter(len(self._starts))
        for chunk in self.tables[0].chunks(options):
            graphs = chunk.decode()[:, 0]
            yield Chunk.of(chunk.first_row, self._starts[graphs] + counter.rows(graphs))


def _find(path: Path) -> tuple[Tree, str] | None:
    """The set's files and its name. The edge file stands for its whole set."""
    if path.name.endswith(_EDGES):
        name = path.name.removesuffix(_EDGES)
        if not path.with_name(name + _INDICATOR).is_file():
            return None
        return files_in(path.parent), name
    if (found := tree_around(path, f"*{_INDICATOR}")) is None:
        return None
    names = [match[1] for match in found.matching(f"([^/]*){_INDICATOR}")]
    if len(names) > 1:
        remedy = f"Name the edge file of one, such as {names[0]}{_EDGES}, outside any zip."
        raise InputError(f"holds several TU sets: {some_of(names)}", file=path, remedy=remedy)
    return found, names[0]


def _recognise(path: Path) -> Origin | None:
    found = _find(path)
    return None if found is None else named_origin(found[1], "tu", path)


def _tree(path: Path, _: Recipe) -> Tree:
    if (found := _find(path)) is None:
        raise InputError(f"it is no TU set: it has no NAME{_INDICATOR}", file=path)
    tree, name = found
    other_sets = [m[0] for m in tree.matching(f".*{_INDICATOR}") if m[0] != name + _INDICATOR]
    files = {path: file for path, file in tree.files.items() if path not in other_sets}
    return Tree(tree.root, files, tree.on_disk)


def _open(request: Request) -> Source:
    tree = request.tree
    name = tree.matching(f"([^/]*){_INDICATOR}")[0][1]
    paths = {part: f"{name}_{part}.txt" for part in (*_COLUMNS, "graph_labels")}
    tables = {
        part: CsvTable(tree[path], compressed=False) for part, path in paths.items() if path in tree
    }
    nodes = _node_counts(request, CsvTable(tree[name + _INDICATOR], 1, compressed=False))
    listed = CsvTable(tree[name + _EDGES], 2, compressed=False)
    edges = _EdgesByGraph(listed, np.concatenate([[0], np.cumsum(nodes)]))
    sizes, is_in_order = _edge_counts(request, edges, len(nodes))
    edges.rows = total = int(sizes.sum())

    def in_graph_order(table: Table) -> Table:
        if is_in_order:
            return table
        has_floats = any(rows.dtype.kind == "f" for rows in decoded(request, table))
        dtype = np.dtype(np.float32 if has_floats else np.int64)
        return Scattered([(_Places(edges, sizes), table)], total, "edge", dtype)

    request.note(f"{tree.root}: the TU set {name}, of {counted(len(nodes), 'graph')}")
    assembly = Assembly(request, tree.root)
    assembly.add_nodes(int(nodes.sum()))
    assembly.set_graphs(nodes, sizes)
    pairs = Mapped(edges, _without_graph)
    pairs.row_shape = (2,)
    assembly.add_edges(in_graph_order(pairs))
    # A set for regression has its targets in the graphs' attributes.
    target = next((part for part in ("graph_labels", "graph_attributes") if part in tables), None)
    counts = {"node_data": int(nodes.sum()), "edge_data": total, "graph_data": len(nodes)}
    for part, table in tables.items():
        role, column = _COLUMNS.get(part, ("graph_data", "label"))
        table.expect_rows(counts[role], name + (_EDGES if role == "edge_data" else _INDICATOR))
        if part == target:
            _add_labels(request, assembly, table, are_classes=part == "graph_labels")
            continue
        request.note(f"  {paths[part]}: the {role.removesuffix('_data')} column `{column}`")
        assembly.add_column(role, column, in_graph_order(table) if role == "edge_data" else table)
    note_unused_files(request, [name + _INDICATOR, name + _EDGES, *paths.values()])
    return assembly.source()


def _without_graph(rows: Array) -> Array:
    return rows[:, 1:]


def _node_counts(request: Request, indicator: Table) -> Array:
    counts, done, last = np.zeros(0, np.int64), 0, 1
    for rows in decoded(request, indicator):
        graphs = whole_numbers(rows, indicator, done).ravel()
        if (falls := np.diff(graphs, prepend=last) < 0).any():
            cause = "the graphs must count from 1, and each graph's nodes must come together"
            raise indicator.error(done + first_true(falls)[0], cause)
        done, last = done + len(graphs), int(graphs[-1])
        if last > MAX_GRAPHS:
            raise LimitError(f"the limit is {MAX_GRAPHS:,} graphs", file=indicator.name)
        counts = np.pad(counts, (0, last - len(counts))) + np.bincount(graphs - 1)
    if not done:
        raise InputError("it is empty", file=indicator.name)
    return counts


def _edge_counts(request: Request, edges: Table, num_graphs: int) -> tuple[Array, bool]:
    """The edges of each graph, and whether they come graph by graph."""
    counts, last, is_in_order = np.zeros(num_graphs, np.int64), 0, True
    for rows in decoded(request, edges):
        graphs = rows[:, 0]
        is_in_order &= bool((np.diff(graphs, prepend=last) >= 0).all())
        counts, last = counts + np.bincount(graphs, minlength=num_graphs), graphs[-1]
    return counts, is_in_order


def _add_labels(request: Request, assembly: Assembly, table: Table, are_classes: bool) -> None:
    """Classes are numbered in the order of their values, as PyG and DGL number them."""
    file = Path(table.name).name
    if are_classes and table.row_shape == (1,):
        values = np.concatenate([*decoded(request, table)])
        if (np.floor(values) == values).all():
            distinct, codes = np.unique(whole_numbers(values, table, 0), return_inverse=True)
            words = list(map(str, distinct))
            request.note(f"  {file}: the classes {some_of(words, 8)}, numbered from 0")
            assembly.add_labels("graph_data", codes.reshape(-1, 1), vocabulary=words)
            return
    request.note(f"  {file}: the labels")
    assembly.add_labels("graph_data", table, classes=None if are_classes else False)


FORMAT = SourceFormat(("tu",), _tree, _open, _recognise, allows_output_inside=True)
