"""Checks of the manifest against itself, and of each file against the manifest."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import xxhash

from graphprep.dtypes import edge_type_dtype, index_dtype
from graphprep.errors import InputError
from graphprep.progress import Progress
from graphprep.sizes import format_size
from graphprep.store.arrays import DATA_OFFSET, locate, npy_header
from graphprep.store.manifest import HASH_ALGORITHM, ArrayInfo, Role, endpoints
from graphprep.validation.report import Fault
from graphprep.validation.subject import Subject


def check_types(subject: Subject) -> str:
    manifest = subject.manifest
    for types in (manifest.node_types, manifest.edge_types):
        names = [entry.name for entry in types]
        if not names or names != sorted(set(names)):
            raise Fault(f"type names must be distinct and sorted: {names}")
    for edge_type in manifest.edge_types:
        start, end = endpoints(edge_type.name)
        if not {start, end} <= subject.node_type_ids.keys():
            raise Fault(f"{edge_type.name} joins a node type that is not listed")
        forward = edge_type.reverse_of
        if forward and (forward not in subject.edge_type_ids or endpoints(forward) != (end, start)):
            raise Fault(f"{edge_type.name} cannot be the reverse of {forward}")
    return f"{len(manifest.node_types)} of nodes and {len(manifest.edge_types)} of edges, in order"


def check_shapes(subject: Subject) -> str:
    manifest = subject.manifest
    for listed in ([a.key for a in manifest.arrays], [a.path for a in manifest.arrays]):
        if repeated := [item for item, count in Counter(listed).items() if count > 1]:
            raise Fault(f"the manifest lists {repeated[0]} twice")
    for role, name, length, required in _fixed_arrays(subject):
        info = manifest.find(role, name)
        if info is None and required:
            raise Fault(f"the manifest lists no {name}")
        if info is not None and info.shape != (length,):
            raise Fault(f"{info.path} has shape {info.shape}; the counts imply ({length},)")
    rows: dict[Role, Mapping[Any, int | None]] = {
        "node_data": {entry.name: entry.count for entry in manifest.node_types},
        "edge_data": {e.name: e.data_rows for e in manifest.edge_types if not e.reverse_of},
        "graph_data": {None: manifest.num_graphs},
    }
    for info in manifest.arrays:
        if info.role == "split":
            if info.type not in subject.id_counts or len(info.shape) != 1 or not info.split:
                raise Fault(f"{info.path} is not a list of IDs of a known type")
        elif info.role != "graph" and not (info.type is None and info.name.endswith("_offset")):
            expected = rows[info.role].get(info.type)
            if info.shape[0] != expected:
                raise Fault(f"{info.path} has {info.shape[0]:,} rows; the counts imply {expected}")
    if manifest.task is not None and manifest.labels is None:
        raise Fault("the manifest has a task and no labels")
    return f"{len(manifest.arrays)} arrays agree with the counts"


def _fixed_arrays(subject: Subject) -> Iterator[tuple[Role, str, int, bool]]:
    """(role, name, length, whether it must be there)."""
    manifest = subject.manifest
    many = manifest.num_graphs is not None
    yield "graph", "indptr", manifest.num_nodes + 1, True
    yield "graph", "indices", manifest.num_edges, True
    yield "graph", "node_type_offset", len(manifest.node_types) + 1, True
    yield "graph", "type_per_edge", manifest.num_edges, len(manifest.edge_types) > 1
    yield "graph", "edge_ids", manifest.num_edges, many or bool(subject.with_role("edge_data"))
    for name in ("node_offset", "edge_offset"):
        yield "graph_data", name, (manifest.num_graphs or 0) + 1, many


def check_dtypes(subject: Subject) -> str:
    manifest = subject.manifest
    ids, offsets = index_dtype(manifest.num_nodes).name, index_dtype(manifest.num_edges).name
    allowed: dict[tuple[Role, str], tuple[str, ...]] = {
        ("graph", "indptr"): (offsets,),
        ("graph", "indices"): (ids,),
        ("graph", "node_type_offset"): (ids,),
        ("graph", "type_per_edge"): (edge_type_dtype(len(manifest.edge_types)).name,),
        ("graph", "edge_ids"): ("int32", "int64"),
        ("graph_data", "node_offset"): (ids,),
        ("graph_data", "edge_offset"): ("int32", "int64"),
        ("split", "seeds"): (ids,),
    }
    for info in manifest.arrays:
        if info.dtype not in (expected := allowed.get((info.role, info.name), (info.dtype,))):
            raise Fault(f"{info.path} is {info.dtype}; it must be {' or '.join(expected)}")
    return f"{ids} node IDs, {offsets} indptr"


def check_sizes(subject: Subject) -> str:
    try:
        for info in subject.manifest.arrays:
            locate(subject.path, info)
    except InputError as error:
        raise Fault(str(error)) from error
    return "every array is there, at its full size"


def check_alignment(subject: Subject) -> str:
    for info in subject.manifest.arrays:
        with (subject.path / info.path).open("rb") as file:
            header = file.read(DATA_OFFSET)
        if (start := 10 + int.from_bytes(header[8:10], "little")) != DATA_OFFSET:
            raise Fault(f"{info.path}: the data begins at byte {start}, not {DATA_OFFSET}")
        if header != npy_header(info.dtype, info.shape):
            raise Fault(f"{info.path}: the header is not that of {info.dtype} {info.shape}")
    return f"headers match, and data begins at byte {DATA_OFFSET}"


def check_hashes(subject: Subject) -> str:
    manifest, scanner = subject.manifest, subject.scanner
    block_size = manifest.hash_block_size
    if manifest.hash_algorithm != HASH_ALGORITHM:
        raise Fault(f"the hash algorithm {manifest.hash_algorithm!r} is unknown")
    for info in manifest.arrays:
        if len(info.hashes) != -(-info.nbytes // block_size):
            raise Fault(f"{info.path}: the manifest has the wrong number of block hashes")

    def check_block(block: tuple[ArrayInfo, int]) -> int:
        info, index = block
        start, size = (
            DATA_OFFSET + index * block_size,
            min(block_size, info.nbytes - index * block_size),
        )
        digest, buffer = xxhash.xxh3_128(), np.empty(min(size, 2**18), np.uint8).data
        with (subject.path / info.path).open("rb") as file:
            file.seek(start)
            for done in range(0, size, len(buffer)):
                digest.update(buffer[: file.readinto(buffer[: size - done])])
        if digest.hexdigest() != info.hashes[index]:
            raise Fault(f"{info.path}: bytes {start:,} to {start + size:,} do not match their hash")
        return size

    blocks = ((info, index) for info in manifest.arrays for index in range(len(info.hashes)))
    total, done = sum(info.nbytes for info in manifest.arrays), 0
    for size in scanner.workers.map(check_block, blocks):
        done += size
        scanner.progress(Progress("check hashes", done, total, "bytes"))
    return f"{format_size(total)} match the manifest"
