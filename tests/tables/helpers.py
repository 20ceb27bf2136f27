"""Datasets read back in the IDs of their files, and tables written with no help from graphprep."""

import numpy as np

import graphprep
from graphprep.runtime.budget import Budget

HEAD = 'recipe_version = 1\nname = "toy"\nlayout = "tables"\n'


def write(folder, **files):
    """`edges_csv` is the file edges.csv. The first file's path is returned."""
    paths = [folder / ".".join(name.rsplit("_", 1)) for name in files]
    for path, content in zip(paths, files.values(), strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return paths[0]


def recipe(folder, text, **files):
    return write(folder, recipe_toml=HEAD + text, **files)


def convert(source, out, **options):
    return graphprep.convert(source, out, force=True, **options).dataset


def assert_valid(dataset, raw):
    report = graphprep.validate(dataset.path, raw=raw, device="cpu")
    assert report.ok, report.failures
    assert "raw-hash" in [check.name for check in report.checks if check.status == "passed"]


def originals(dataset, type=None):
    return list(map(str, dataset.original_ids(type)))


def edges_of(dataset, *columns):
    """Sorted (source, destination, [edge type,] values of `columns`)."""
    graph = dataset.graph
    ids = [id for type in dataset.node_types for id in originals(dataset, type)]
    edges = []
    for at, end in enumerate(np.repeat(np.arange(graph.num_nodes), np.diff(graph.indptr))):
        typed = graph.type_per_edge is not None
        type = dataset.edge_types[graph.type_per_edge[at] if typed else 0]
        values = (dataset.gather(type, c, [graph.edge_ids[at]]).tolist()[0] for c in columns)
        edges.append((ids[graph.indices[at]], ids[end], *[type] * typed, *values))
    return sorted(edges)


def by_id(dataset, column, type="node"):
    values = dataset.gather(type, column, dataset.all_nodes(type)).tolist()
    return dict(zip(originals(dataset, type), values, strict=True))


def arrays_of(dataset):
    return {info.path: (info.dtype, info.shape, info.hashes) for info in dataset.manifest.arrays}


def use_budget(monkeypatch, memory, chunk_bytes, threads=2):
    """Far below the least that users may set, so that small tables spill."""
    budget = Budget(threads, chunk_bytes, resident_bytes=2**20, sort_bytes=2**20)
    monkeypatch.setattr(Budget, "table_bytes", memory)
    monkeypatch.setattr("graphprep.api.conversion.plan_budget", lambda *_: budget)
