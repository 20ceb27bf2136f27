"""A `Source` put together from named pieces, each a `Table` or an array in memory.

Add nodes first, then the sizes of a set's graphs, then edges, then columns and splits. A `type`
may be left out wherever the graph has only one.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from graphprep.recipe.task import Task
from graphprep.recipe.type_names import DEFAULT_EDGE_TYPE, DEFAULT_NODE_TYPE, GRAPHS, endpoints
from graphprep.runtime.doubts import doubt
from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import InputError
from graphprep.runtime.wording import counted
from graphprep.sources.checked_ids import GraphOffsets, Ids
from graphprep.sources.checked_splits import SPLIT_NAMES, checked_splits
from graphprep.sources.io.array_table import ArrayTable
from graphprep.sources.io.table import Table
from graphprep.sources.labels import labels_and_task
from graphprep.sources.leaks import LinkAudit, doubt_label_column, doubt_split_column
from graphprep.sources.protocol import Request
from graphprep.sources.source import Column, EdgeList, Relation, Source
from graphprep.sources.two_way import is_two_way
from graphprep.store.manifest import ORIGINAL_ID, RELATION_FEATURES, ArrayKey, Role
from graphprep.store.split_keys import IdCounts, end_ranges

# A `Table`, a NumPy array, a scipy sparse matrix, or a list of strings.
ColumnValues = Any

_SPLIT_SPELLINGS = {"training": "train", "val": "valid", "validation": "valid", "testing": "test"}
_RESERVED = ("node_offset", "edge_offset", RELATION_FEATURES)


def split_of(word: str) -> str | None:
    """`train`, `valid` or `test`, if the word is a spelling of one."""
    name = _SPLIT_SPELLINGS.get(word.lower(), word.lower())
    return name if name in SPLIT_NAMES else None


class Assembly:
    def __init__(self, request: Request, name: str) -> None:
        """`name` is the file or object, for messages."""
        self._request, self.name = request, name
        self.node_counts: dict[str, int] = {}
        self.relations: dict[str, Relation] = {}
        self.graphs: GraphOffsets | None = None
        # The first labels or link split settle it. A format that states its task may set it.
        self.task: Task | None = None
        self.left_out: list[str] = []
        self._edge_lists: list[EdgeList] = []
        self._columns: dict[ArrayKey, Column] = {}
        self._splits: dict[ArrayKey, Table] = {}
        self._seeds: dict[tuple[str, str], Array] = {}
        # By type of edge, and then by split.
        self._links: dict[str, dict[str, Array]] = {}
        self._mirrored: set[str] = set()

    def add_nodes(self, count: int, type: str = DEFAULT_NODE_TYPE) -> None:
        if not type or ":" in type or type == GRAPHS:
            raise InputError(f"a node type cannot be named {type!r}", file=self.name)
        self.node_counts[type] = int(count)

    def set_graphs(self, nodes: Any, edges: Any) -> None:
        """The numbers of nodes and of edges in each graph of a set.

        Nodes and edges must then come graph by graph, with IDs that restart at 0 in each.
        """
        offsets = (np.concatenate([[0], np.cumsum(n, dtype=np.int64)]) for n in (nodes, edges))
        self.graphs = GraphOffsets(*offsets)

    def add_edges(
        self, pairs: Table | Array, type: str = DEFAULT_EDGE_TYPE, *, is_mirrored: bool = False
    ) -> None:
        """`pairs` is (E, 2), with a known number of rows. Its IDs are checked as they are read.

        With `is_mirrored`, the caller has added the reverses of some.
        """
        if is_mirrored:
            self._mirrored.add(type)
        table, parts = self._table(pairs, f"the edges {type}"), type.split(":")
        if len(parts) != 3 or not all(parts) or not {parts[0], parts[2]} <= self.node_counts.keys():
            cause = f"the edge type {type!r} is not two of its node types and a relation"
            raise InputError(cause, file=self.name)
        assert table.rows is not None
        self.relations[type] = Relation(table.rows)
        ids = Ids(table, end_ranges(type, self.node_counts), self.graphs)
        self._edge_lists.append(EdgeList((type,), ids))

    def add_column(
        self,
        role: Role,
        name: str,
        values: ColumnValues,
        type: str | None = None,
        *,
        vocabulary: Sequence[str] | None = None,
    ) -> None:
        """Numbers or text; or with `vocabulary`, places in it, and -1 for none."""
        key = self._new_key(role, name, type)
        may_split_links = role == "edge_data" and self.graphs is None
        if role == "node_data":
            doubt_label_column(self.name, name)
        if not isinstance(values, Table) and _is_text(values):
            if may_split_links:
                doubt_split_column(self._request, self.name, name, set(map(str, values)))
            self._require_rows(key, len(values))
            encoded = [str(text).encode(errors="backslashreplace") for text in values]
            content = self._table(np.frombuffer(b"".join(encoded), np.uint8), name)
            offsets = self._table(np.cumsum([0, *map(len, encoded)], dtype=np.int64), name)
            self._columns[key] = Column(content, store_as="uint8", encoding="utf8")
            self._columns[key.with_part("offsets")] = Column(offsets, store_as="int64")
            return
        words = None if vocabulary is None else tuple(map(str, vocabulary))
        table = self._table(values, name, words)
        if table.rows is None:
            table.expect_rows(self._rows(key), f"the number of rows of {self.name}")
        self._require_rows(key, table.rows or 0)
        if may_split_links:
            doubt_split_column(self._request, self.name, name, table)
        self._columns[key] = Column(
            table, store_as=_kept_integer(table, name), is_label=name == "label", vocabulary=words
        )

    def add_labels(
        self,
        role: Role,
        values: ColumnValues,
        type: str | None = None,
        *,
        vocabulary: Sequence[str] | None = None,
        classes: bool | None = None,
    ) -> None:
        """The column `label` of nodes or graphs. The first such column settles the task.

        Text becomes classes. Otherwise the values decide, unless the format states `classes`.
        """
        key = self._new_key(role, "label", type)
        if not isinstance(values, Table) and _is_text(values):
            vocabulary = sorted(set(map(str, values)) - {""})
            codes = {word: code for code, word in enumerate(vocabulary)}
            values = np.array([codes.get(str(word), -1) for word in values], np.int64)
        self.add_column(role, "label", values, type, vocabulary=vocabulary)
        if self.task is None:
            self._columns[key], self.task = labels_and_task(
                self._request, self._columns[key], key.type, classes
            )

    def add_original_ids(self, ids: Array | Sequence[str], type: str | None = None) -> None:
        """One integer or string for each node. Nothing is stored if they are 0..N-1."""
        if _is_text(ids) or not np.array_equal(ids, np.arange(len(ids))):
            self.add_column("node_data", ORIGINAL_ID, ids, type)

    def add_split(self, name: str, members: Array, type: str | None = None) -> None:
        """Nodes, or with the type GRAPHS graphs: a list of IDs, or a mask of dtype bool.

        A mask of shape (N, k) or (k, N) holds k splits: `train`, `split1:train`, `split2:train`...
        """
        name = split_of(name) or name
        owner = self._key("graph_data" if type == GRAPHS else "node_data", name, type)
        type, count = owner.type or GRAPHS, self._rows(owner)
        lists = [members]
        if members.dtype.kind == "b":
            if members.ndim not in (1, 2) or count not in members.shape:
                cause = f"the mask of {name} has the shape {members.shape}, not {count:,} rows"
                raise InputError(cause, file=self.name)
            masks = members.T if len(members) == count else members
            lists = [np.flatnonzero(mask) for mask in np.atleast_2d(masks)]
        for number, seeds in enumerate(lists):
            split = f"split{number}:{name}" if number else name
            key = ArrayKey(role="split", split=split, type=type, name="seeds")
            if key in self._splits:
                raise InputError(f"it gives the split {split} twice", file=self.name)
            self._splits[key], self._seeds[split, type] = self._table(seeds, split), seeds
        if len(lists) > 1:
            others = f"the others are split1:{name} and so on"
            self._request.note(f"  {name} is the first of {len(lists)} splits; {others}")

    def add_link_split(
        self, name: str, pairs: Array, type: str | None = None, *, key: str = "edge"
    ) -> None:
        """Links to predict, under one of OGB's keys. `source` doubts any that the edges keep."""
        name, type = split_of(name) or name, self._key("edge_data", name, type).type
        array = ArrayKey(role="split", split=name, type=type, name=key)
        self._splits[array] = self._table(pairs, f"{name} {key}")
        if key == "edge":
            self._links.setdefault(type or DEFAULT_EDGE_TYPE, {})[name] = pairs
        self.task = self.task or Task(level="link", kind="prediction")

    def leave_out(self, what: str, why: str) -> None:
        if (entry := f"{what} ({why})") not in self.left_out:
            self.left_out.append(entry)
            self._request.note(f"  left out: {entry}")

    def link_audit(self) -> LinkAudit:
        edges = {edges.relations[0]: edges.table for edges in self._edge_lists}
        return LinkAudit(self._request, self.name, max(self.node_counts.values()), edges)

    def source(self) -> Source:
        self._doubt_overlap()
        for type, links in self._links.items():
            self.link_audit().doubt_leaks(type, links)
        if self._request.doubles_edges:
            self._doubt_doubling()
        graphs = None if self.graphs is None else len(self.graphs.nodes) - 1
        counts = IdCounts(self.node_counts, len(self.relations), graphs)
        in_order = {key: self._splits[key] for key in sorted(self._splits, key=_split_order)}
        splits, split_columns = checked_splits(in_order, counts)
        columns = self._columns | split_columns
        return Source(
            self.node_counts, self.relations, self._edge_lists, columns, splits,
            graphs=self.graphs, task=self.task,
        )  # fmt: skip

    def _doubt_doubling(self) -> None:
        for edges in self._edge_lists:
            (type,) = edges.relations
            start, end = endpoints(type)
            chunks = self._request.scan(edges.table)
            if start == end and (type in self._mirrored or is_two_way(chunks)):
                doubt(
                    f"{type} has its edges in both directions already, so --reverse-edges stores "
                    "each of them twice; leave that option out, or add --dedup",
                    file=self.name,
                )

    def _doubt_overlap(self) -> None:
        for type in sorted({type for _, type in self._seeds}):
            names = [name for name in SPLIT_NAMES if (name, type) in self._seeds]
            for first, second in combinations(names, 2):
                shared = len(np.intersect1d(self._seeds[first, type], self._seeds[second, type]))
                if shared:
                    both = f"{first} and {second} share {counted(shared, 'seed')}"
                    doubt(f"{both}, so scores on {second} will be too high", file=self.name)

    def _table(self, values: ColumnValues, name: str, meaning: object = None) -> Table:
        if isinstance(values, Table):
            return values
        if not values.ndim or values.dtype.kind not in "biuf":
            cause = f"{name} is not an array of numbers: it is {values.dtype}, {values.shape}"
            raise InputError(cause, file=self.name)
        return ArrayTable(f"{self.name}[{name}]", values, meaning)

    def _key(self, role: Role, name: str, type: str | None) -> ArrayKey:
        if role == "graph_data":
            return ArrayKey(role=role, name=name)
        if type is None:
            (type,) = self.node_counts if role == "node_data" else self.relations
        return ArrayKey(role=role, name=name, type=type)

    def _new_key(self, role: Role, name: str, type: str | None) -> ArrayKey:
        key = self._key(role, name, type)
        if not name or key in self._columns or (role == "graph_data" and name in _RESERVED):
            cause = f"the name {key.label()} is taken"
            raise InputError(cause, file=self.name, remedy="Rename that column.")
        return key

    def _rows(self, key: ArrayKey) -> int:
        if key.type is None:
            return 1 if self.graphs is None else len(self.graphs.nodes) - 1
        if key.role == "node_data":
            return self.node_counts[key.type]
        return self.relations[key.type].rows

    def _require_rows(self, key: ArrayKey, rows: int) -> None:
        if rows != self._rows(key):
            there_are = counted(self._rows(key), key.role.removesuffix("_data"))
            raise InputError(f"{key.name} has {rows:,} rows, for {there_are}", file=self.name)


def _is_text(values: ColumnValues) -> bool:
    return isinstance(values, list | tuple) or (values.dtype.kind in "UOT" and values.ndim == 1)


def _kept_integer(table: Table, name: str) -> str | None:
    """The builder would make int32 of these, which is too wide for some and too narrow for IDs."""
    dtype = np.dtype(table.dtype or np.float32)
    if dtype == np.uint64 or (dtype.kind in "iu" and dtype.itemsize < 4):
        return dtype.name
    return "int64" if name == ORIGINAL_ID else None


def _split_order(key: ArrayKey) -> tuple[int, str, int, str]:
    group, _, name = (key.split or "").rpartition(":")
    place = SPLIT_NAMES.index(name) if name in SPLIT_NAMES else len(SPLIT_NAMES)
    return len(group), group, place, name
