"""Tiny GraphBolt datasets. Run as a module with DGL installed, it writes the fixtures."""

import contextlib
import shutil
from pathlib import Path

import numpy as np
import torch
import yaml

FIXTURES = Path(__file__).parent / "fixtures"
WRITES, CITES = "author:writes:paper", "paper:cites:paper"


def save(folder, file, values, **entry):
    """Writes `values` in the format of the file's suffix, and returns its entry in the metadata."""
    folder.mkdir(parents=True, exist_ok=True)
    format = {"npy": "numpy", "pt": "torch", "csv": "csv"}[file.rpartition(".")[2]]
    if format == "torch":
        torch.save(torch.as_tensor(values), folder / file)
    elif format == "csv":
        np.savetxt(folder / file, values, "%d", ",")
    else:
        np.save(folder / file, values)
    return {"format": format, "path": file, **entry}


def item_set(folder, prefix, type=None, **arrays):
    data = [save(folder, f"{prefix}_{n}.npy", np.array(v), name=n) for n, v in arrays.items()]
    return [{"type": type, "data": data}]


def write_metadata(folder, **metadata):
    (folder / "metadata.yaml").write_text(yaml.safe_dump(metadata))
    return folder


def untyped(folder, nodes=8, edges=20):
    """A node task under the old name, and a link task in each of its three spellings."""
    rng = np.random.default_rng(0)
    pairs, weights = rng.integers(nodes, size=(edges, 2)), rng.random(edges, np.float32)
    ranked = [[0, 1], [2, 3], [0, 4], [0, 5], [2, 6], [2, 7]]
    return write_metadata(
        folder,
        dataset_name="tiny/untyped",
        graph={
            "nodes": [{"num": nodes}],
            "edges": [save(folder, "edges.csv", pairs)],
            "feature_data": [save(folder, "weight.npy", weights, domain="edge", name="weight")],
        },
        feature_data=[
            save(folder, "feat.pt", rng.random((nodes, 3), "f4"), domain="node", name="feat"),
            save(folder, "row.npy", np.arange(edges), domain="edge", name="row"),
            save(folder, "whole.npy", np.ones((2, 3), "f2"), domain="graph", name="whole"),
        ],
        tasks=[
            {
                "name": "node_classification",
                "num_classes": 3,
                "train_set": item_set(folder, "train", seed_nodes=[5, 0, 3], labels=[2, 0, 1]),
                "validation_set": item_set(folder, "valid", seeds=[1], labels=[1]),
                "test_set": item_set(folder, "test", seeds=[7, 2], labels=[0, 2]),
            },
            {
                "name": "link",
                "train_set": item_set(folder, "l0", seeds=pairs[:4]),
                "validation_set": item_set(
                    folder, "l1", node_pairs=ranked[:2], negative_dsts=[[4, 5], [6, 7]]
                ),
                "test_set": item_set(
                    folder,
                    "l2",
                    seeds=ranked,
                    labels=[1, 1, 0, 0, 0, 0],
                    indexes=[0, 1, 0, 0, 1, 1],
                ),
            },
        ],
    )


def typed(folder, papers=5, edges=9):
    """A link task on two types of each kind, listed out of order, with attributes on all."""
    rng, nodes = np.random.default_rng(1), {"paper": papers, "author": 3}
    ends = {CITES: [[papers], [papers]], WRITES: [[3], [papers]]}
    pairs = {type: rng.integers(high, size=(2, edges)) for type, high in ends.items()}

    def columns(name, domain, counts):
        return [
            save(
                folder, f"{name}{i}.npy", rng.random(count, "f4"), domain=domain, type=t, name=name
            )
            for i, (t, count) in enumerate(counts.items())
        ]

    return write_metadata(
        folder,
        dataset_name="typed",
        graph={
            "nodes": [{"type": type, "num": count} for type, count in nodes.items()],
            "edges": [save(folder, f"{t[0]}.npy", p, type=t) for t, p in pairs.items()],
            "feature_data": columns("age", "node", nodes)
            + columns("weight", "edge", dict.fromkeys(pairs, edges)),
        },
        feature_data=columns("feat", "node", {"paper": (papers, 2)})
        + columns("note", "edge", {WRITES: (edges, 2)}),
        tasks=[
            {
                "name": "link_prediction",
                "train_set": item_set(folder, "train", WRITES, seeds=pairs[WRITES].T[:3]),
                "validation_set": item_set(
                    folder, "valid", WRITES, seeds=[[0, 4], [1, 1], [2, 0]], labels=[1.0, 0, 0]
                ),
                "test_set": item_set(folder, "test", CITES, seeds=[[4, 4], [3, 1]], labels=[0, 1]),
            }
        ],
    )


def preprocess(folder, *, edge_ids=True, narrow=True):
    from dgl.graphbolt import preprocess_ondisk_dataset

    # DGL records paths as they were spelled.
    with contextlib.chdir(folder.parent):
        preprocess_ondisk_dataset(folder.name, edge_ids, auto_cast_to_optimal_dtype=narrow)
    return folder


def edges_of(dataset, *columns):
    """Sorted rows of (edge type, source, destination, *values), with IDs local to their types."""
    graph, found = dataset.graph, []
    starts = dict(zip(dataset.node_types, graph.node_type_offset.tolist(), strict=False))
    for at, end in enumerate(np.arange(graph.num_nodes).repeat(np.diff(graph.indptr)).tolist()):
        type = dataset.edge_types[0 if graph.type_per_edge is None else graph.type_per_edge[at]]
        source, _, destination = type.split(":")
        data = dataset.edge_data[type]
        values = [data[name][graph.edge_ids[at]].tolist() for name in columns if name in data]
        ends = int(graph.indices[at]) - starts[source], end - starts[destination]
        found.append((type, *ends, *values))
    return sorted(found)


if __name__ == "__main__":
    shutil.rmtree(FIXTURES, ignore_errors=True)
    preprocess(untyped(FIXTURES / "untyped"), edge_ids=False)
    preprocess(typed(FIXTURES / "typed"), narrow=False)
