"""`--ogb`: an exact comparison, in memory, with what `ogb`'s loader returns."""

import numpy as np

from graphprep.recipe.type_names import endpoints
from graphprep.runtime.dtypes import Array
from graphprep.store.manifest import ArrayInfo
from graphprep.validation.ogb_loader import OgbData
from graphprep.validation.raw import as_stored, different
from graphprep.validation.report import CheckFailure
from graphprep.validation.subject import Subject

# pandas, which parses for ogb, misrounds some long decimals.
_TEXT_TOLERANCE = {"float32": 2**-23, "float64": 1e-9}


def check_ogb(subject: Subject, loaded: OgbData, from_text: bool) -> str:
    manifest = subject.manifest
    if loaded.node_counts != {entry.name: entry.count for entry in manifest.node_types}:
        raise CheckFailure(f"ogb counts the nodes {loaded.node_counts}")
    if loaded.edges.keys() != {t.name for t in manifest.edge_types if not t.reverse_of}:
        raise CheckFailure(f"ogb has the relations {sorted(loaded.edges)}")
    for name, relation_id in loaded.relation_ids.items():
        if subject.types.edge_type_ids[name] != relation_id:
            raise CheckFailure(f"ogb gives {name} the ID {relation_id}")
    _compare_edges(subject, loaded)
    stored = {info.key: info for info in manifest.arrays}
    for key, values in loaded.arrays.items():
        if key not in stored:
            raise CheckFailure(f"ogb has {key.label()}, and the dataset does not")
        if stored[key].encoding == "utf8":
            _compare_text(subject, stored[key], values)
        else:
            _compare_array(subject, stored[key], values, from_text)
    return f"{manifest.num_edges:,} edges and {len(loaded.arrays)} arrays equal ogb's"


def _compare_text(subject: Subject, info: ArrayInfo, values: Array) -> None:
    texts = subject.decoded(info)
    # pandas reads a label such as `null` as missing, which ogb then spells `nan`.
    if len(texts) != len(values) or ((texts != values) & (values != "nan")).any():
        raise CheckFailure(f"{info.path} differs from ogb's labels")


def _compare_array(subject: Subject, info: ArrayInfo, values: Array, from_text: bool) -> None:
    manifest, length = subject.manifest, info.shape[0]
    if info.role == "edge_data":
        length = subject.edge_type(info.type).source_rows
        values = values[::2] if manifest.transforms.inverse_edges else values
    if values.shape != (length, *info.shape[1:]) or values.dtype.name != info.source_dtype:
        raise CheckFailure(f"{info.path}: ogb has {values.dtype} of shape {values.shape}")
    tolerance = _TEXT_TOLERANCE.get(values.dtype.name, 0) if from_text else 0
    for first, stored in subject.scan(info, 0, length):
        rows = subject.decoded(info, first, first + len(stored))
        expected = values[first : first + len(stored)]
        same = ~different(subject, info, rows, expected if info.loss else as_stored(expected, info))
        if tolerance and rows.dtype.kind == "f":
            slack = 1e-16 + (info.loss.largest if info.loss else 0)
            same |= np.isclose(rows.astype(np.float64), expected, tolerance, slack, equal_nan=True)
        if not same.all():
            row = first + np.argwhere(~same)[0, 0]
            raise CheckFailure(f"{info.path}: row {row:,} differs from ogb's")


def _compare_edges(subject: Subject, loaded: OgbData) -> None:
    manifest = subject.manifest
    parts = [_expected_edges(subject, loaded, id) for id in range(len(manifest.edge_types))]
    destinations, types, sources, rows = np.concatenate(parts, axis=1)
    order = np.lexsort((rows, sources, types, destinations))
    degrees = np.bincount(destinations, minlength=manifest.num_nodes)
    expected = {
        "indptr": np.concatenate([[0], np.cumsum(degrees)]),
        "indices": sources[order],
        "type_per_edge": types[order],
        "edge_ids": rows[order],
    }
    for name, values in expected.items():
        info = manifest.find("graph", name)
        if info and not np.array_equal(subject.read(info), values):
            raise CheckFailure(f"{info.path} differs from the CSC of ogb's edges")


def _expected_edges(subject: Subject, loaded: OgbData, type_id: int) -> Array:
    """(4, E): destinations, types, sources and rows, after the transforms that ogb lacks."""
    edge_type, claims = subject.manifest.edge_types[type_id], subject.manifest.transforms
    pairs = loaded.edges[edge_type.reverse_of or edge_type.name].astype(np.int64)
    rows = np.arange(pairs.shape[1])
    generated = np.zeros_like(rows)
    if claims.inverse_edges:
        rows, generated = np.divmod(rows, 2)
    edges = np.stack([*(pairs[::-1] if edge_type.reverse_of else pairs), generated, rows])
    start, end = endpoints(edge_type.name)
    if claims.reverse_edges and subject.holds_own_reverses(edge_type.name):
        edges = np.concatenate([edges, np.stack([edges[1], edges[0], generated + 1, rows])], axis=1)
    if start == end and claims.self_loops == "remove":
        edges = edges[:, edges[0] != edges[1]]
    adding = start == end and claims.self_loops == "add"
    if claims.dedup or adding:
        edges = edges[:, np.lexsort(edges[::-1])]
        repeats = (np.diff(edges[:2], prepend=-1) == 0).all(axis=0)
        edges = edges[:, ~(repeats & (claims.dedup | (edges[0] == edges[1])))]
    if adding:
        looped = edges[0, edges[0] == edges[1]]
        bare = np.setdiff1d(np.arange(subject.types.node_counts[start]), looped)
        new_rows = edge_type.source_rows + np.arange(len(bare))
        edges = np.hstack([edges, np.stack([bare, bare, np.ones_like(bare), new_rows])])
    first_source, first_destination = subject.types.node_offsets[subject.types.ends[type_id]]
    types = np.full_like(edges[0], type_id)
    return np.stack([edges[1] + first_destination, types, edges[0] + first_source, edges[3]])
