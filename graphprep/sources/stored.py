"""A graphprep dataset as a source, to apply further options to it."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xxhash

from graphprep.dtypes import Array
from graphprep.errors import InputError
from graphprep.sources.byte_table import ByteTable
from graphprep.sources.contents import Request
from graphprep.sources.csc_edges import CscEdges
from graphprep.sources.ids import GraphOffsets
from graphprep.sources.source import Column, EdgeList, Relation, Source
from graphprep.sources.splits import checked_splits
from graphprep.sources.table import Chunk, Reading, Table
from graphprep.sources.tree import Tree, folder_tree
from graphprep.store.arrays import BlockHasher, as_bytes, locate, scan_rows
from graphprep.store.dataset import load
from graphprep.store.manifest import HASH_BLOCK_SIZE, MANIFEST_NAME, ArrayInfo, read_manifest
from graphprep.store.splits import IdCounts

_DAMAGED = "Convert the raw data again; `graphprep validate` says what is damaged."


class _StoredTable(Table):
    """The first `rows` rows of an array, held to its hashes so that no damage is copied."""

    def __init__(
        self, root: Path, block_size: int, info: ArrayInfo, rows: int | None = None
    ) -> None:
        self._root, self._info, self._block_size = root, info, block_size
        self.name, self.size, self.dtype = (
            str(locate(root, info)),
            info.nbytes,
            np.dtype(info.dtype),
        )
        self.rows, self.row_shape = info.shape[0] if rows is None else rows, info.shape[1:]
        self._wanted, self._counted_by = self.rows, MANIFEST_NAME

    def _chunks(self, reading: Reading) -> Iterator[Chunk]:
        hasher = BlockHasher(self._block_size)
        widening = 8 // np.dtype(self._info.dtype).itemsize
        for first, rows in scan_rows(
            self._root, self._info, math.ceil(reading.chunk_bytes / widening)
        ):
            hasher.update(as_bytes(rows))
            if first < self._wanted:
                yield Chunk.of(first, rows[: self._wanted - first])
        if hasher.hashes() != self._info.hashes:
            raise InputError("it does not match its hashes", file=self.name, remedy=_DAMAGED)
        self.digest = xxhash.xxh3_128_hexdigest(repr(self._info).encode())


class FinishedTable(_StoredTable):
    """An array that lies finished in the dataset being built, so the builder only lists it.

    Many subgraphs get their columns from one pass over their parent, before any of them is built.
    """

    def __init__(self, root: Path, info: ArrayInfo) -> None:
        super().__init__(root, HASH_BLOCK_SIZE, info)
        self.info, self.digest = info, xxhash.xxh3_128_hexdigest("".join(info.hashes).encode())


class _StoredFile(ByteTable):
    expected_digest: str

    def _chunks(self, reading: Reading) -> Iterator[Chunk]:
        yield from super()._chunks(reading)
        if self.digest != self.expected_digest:
            raise InputError("it does not match its hash", file=self.name, remedy=_DAMAGED)


def stored_tree(root: Path) -> Tree:
    paths = (root / name for name in (MANIFEST_NAME, *read_manifest(root).paths))
    return folder_tree(root, filter(Path.is_file, paths))


def open_stored(request: Request) -> Source:
    """`rev_` types and added loops are left out: the transforms make them again."""
    root = Path(request.tree.root)
    manifest = load(root).manifest
    nodes = {entry.name: entry.count for entry in manifest.node_types}
    forward = {entry.name: entry for entry in manifest.edge_types if not entry.reverse_of}

    def table(info: ArrayInfo) -> Table:
        rows = None
        if info.role == "edge_data" and info.encoding != "utf8" and info.part in (None, "offsets"):
            rows = forward[info.type or ""].source_rows + (info.part == "offsets")
        return _StoredTable(root, manifest.hash_block_size, info, rows)

    tables = {info.key: table(info) for info in manifest.arrays}
    graph = {key.name: tables.pop(key) for key in list(tables) if key.role == "graph"}
    edges = CscEdges(
        graph["indptr"],
        graph["indices"],
        graph.get("type_per_edge"),
        graph.get("edge_ids"),
        nodes=nodes,
        rows={entry.name: entry.data_rows for entry in manifest.edge_types},
        wanted={name: entry.source_rows for name, entry in forward.items()},
    )
    offsets = {
        key.name: _whole(tables.pop(key), request)
        for key in list(tables)
        if key.role == "graph_data" and key.name in ("node_offset", "edge_offset")
    }
    counts = IdCounts(nodes, len(forward), manifest.num_graphs)
    splits, _ = checked_splits({key: t for key, t in tables.items() if key.role == "split"}, counts)
    files: dict[str, Table] = {}
    for file in manifest.files:
        files[file.path] = copied = _StoredFile(request.tree[file.path])
        copied.expected_digest = file.hash
    return Source(
        node_counts=nodes,
        relations={
            name: Relation(t.source_rows, t.count, t.symmetric, t.uneven_rows)
            for name, t in forward.items()
        },
        edge_lists=[EdgeList(tuple(forward), edges)],
        columns={
            info.key: _column(info, tables[info.key])
            for info in manifest.arrays
            if info.key in tables and info.key not in splits
        },
        splits=splits,
        split_parents=manifest.split_parents,
        graphs=GraphOffsets(offsets["node_offset"], offsets["edge_offset"]) if offsets else None,
        task=manifest.task,
        synthetic=manifest.synthetic,
        files=files,
    )


def _column(info: ArrayInfo, table: Table) -> Column:
    is_label = info.role == "split" or info.name.rpartition(":")[2] in ("label", "labels")
    store_as = info.dtype if np.dtype(info.dtype).kind in "iu" else None
    return Column(
        table,
        store_as=store_as,
        is_label=is_label,
        encoding=info.encoding,
        stored=info,
        vocabulary=info.vocabulary,
    )


def _whole(table: Table, request: Request) -> Array:
    chunks = table.chunks(Reading(request.budget.chunk_bytes))
    return np.concatenate([chunk.decode() for chunk in chunks]).astype(np.int64)
