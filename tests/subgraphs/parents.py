"""Random parents with every kind of column."""

import msgspec
import numpy as np

import graphprep
from graphprep.runtime.budget import Budget
from graphprep.runtime.structs import to_json
from graphprep.store.arrays import write_array
from graphprep.store.manifest import MANIFEST_NAME, ArrayKey
from tests.sampling.datasets import EDGE, NODE, write_dataset

RECIPE = {"recipe_version": 1, "name": "toy", "layout": "graphprep"}
SUBJECTS = ("Theory", "Neural Networks", "Rule, Learning")
# Batches of 16 edges, and room for few sets.
TINY = Budget(threads=3, chunk_bytes=64, resident_bytes=2**11, sort_bytes=2**11)


def use_budget(monkeypatch, budget):
    monkeypatch.setattr("graphprep.api.pieces.plan_budget", lambda *_: budget)


def random_parent(folder, seed, *, typed=True, edge_ids=True, density=1.5, **transforms):
    """With hubs, parallel edges, loops and isolated nodes."""
    rng = np.random.default_rng(seed)
    nodes = {"author": 23, "paper": 70, "venue": 3} if typed else {NODE: 90}
    relations = ("author:writes:paper", "paper:cites:paper", "paper:knows:paper")
    main, edges = "paper" if typed else NODE, {}
    for name in relations if typed else (EDGE,):
        start, _, end = name.split(":")
        size = int(density * nodes[start] / (2 if typed else 1))
        hubs = (nodes[end] * rng.random(size) ** 3).astype(int)
        edges[name] = rng.integers(0, nodes[start], size), rng.permutation(nodes[end])[hubs]
    count, order = nodes[main], rng.permutation(nodes[main])
    dataset = write_dataset(
        folder.with_name(f"{folder.name}-plain") if transforms else folder,
        nodes,
        edges,
        node_data={
            **{(name, "feat"): rng.random((n, 3), np.float32) for name, n in nodes.items()},
            (main, "year"): rng.integers(2010, 2020, (count, 1), np.int16),
            (main, "key"): rng.integers(0, 4, count) + 2**62,
            (main, "open"): rng.random(count) < 0.5,
        },
        edge_data={
            (n, "time"): rng.integers(0, 99, len(e[0])) for n, e in edges.items() if edge_ids
        },
        splits={("train", main): order[:30], ("valid", main): order[30:45]},
        damage=None if edge_ids else lambda graph: graph.pop("edge_ids"),
        recipe=RECIPE,
    )
    return graphprep.convert(dataset.path, folder, **transforms).dataset if transforms else dataset


def with_users_columns(dataset):
    """Adds the columns that only users' own tables give: texts, words and wide unsigned IDs."""
    rng, root, arrays = np.random.default_rng(1), dataset.path, list(dataset.manifest.arrays)

    def add(key, values, **facts):
        arrays.append(msgspec.structs.replace(write_array(root, key, values), **facts))

    def add_text(key, texts):
        encoded = [text.encode() for text in texts]
        add(key, np.frombuffer(b"".join(encoded), np.uint8), encoding="utf8")
        add(key.with_part("offsets"), np.cumsum([0, *map(len, encoded)]))

    for name in dataset.node_types:
        count = dataset.num_nodes(name)

        def key(column, name=name):
            return ArrayKey(role="node_data", type=name, name=column)

        add_text(key("_original_id"), [f"n\xe4me{i}" * (i % 4) ** 3 for i in range(count)])
        add(key("subject"), rng.integers(-1, 3, count, np.int32), vocabulary=SUBJECTS)
        add(key("hash"), rng.integers(0, 3, count, np.uint64) + np.uint64(2**64 - 3))
        add(key("score"), rng.choice(np.float32([0.1, 0.5, np.nan]), count))
    for entry in dataset.manifest.edge_types:
        if not entry.reverse_of and dataset.graph.edge_ids is not None:
            key = ArrayKey(role="edge_data", type=entry.name, name="note")
            add_text(key, [f"row {row}" for row in range(entry.data_rows)])
    manifest = msgspec.structs.replace(dataset.manifest, arrays=tuple(arrays))
    (root / MANIFEST_NAME).write_bytes(to_json(manifest))
    return graphprep.load(root)
