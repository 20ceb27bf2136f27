"""One assignment for partition.py, or the figures of one.

Usage: stream|METIS DATASET FILE PARTS SEED, or score DATASET FILE
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np


def stream(dataset: Path, parts: int, seed: int) -> np.ndarray:
    import graphprep
    from graphprep.runtime.budget import plan_budget
    from graphprep.runtime.progress import silent
    from graphprep.subgraphs.methods.assign import assign

    with tempfile.TemporaryDirectory(dir=dataset.parent) as scratch:
        options = {"budget": plan_budget("512MiB", None), "scratch": Path(scratch)}
        return assign(graphprep.load(dataset), parts, seed=seed, progress=silent, **options)


def metis(dataset: Path, parts: int, seed: int) -> np.ndarray:
    """k-way at 5%, balancing nodes only. It gets arrays that it need not copy."""
    import pymetis

    indptr, indices = (
        np.load(dataset / f"graph/{name}.npy").astype(pymetis.zero_copy_dtype())
        for name in ("indptr", "indices")
    )
    options = pymetis.Options(ufactor=50, seed=seed + 1)  # C's srand takes 0 for 1.
    adjacency = pymetis.CSRAdjacency(indptr, indices)
    return np.asarray(pymetis.part_graph(parts, adjacency, recursive=False, options=options)[1])


def score(dataset: Path, part: np.ndarray) -> dict[str, float]:
    indptr, indices, train = (
        np.load(dataset / f"{name}.npy")
        for name in ("graph/indptr", "graph/indices", "splits/train/node/seeds")
    )
    nodes, seeds = (np.bincount(of, minlength=part.max() + 1) for of in (part, part[train]))
    return {
        "nodes": len(part),
        "edges": len(indices),
        "cut": np.mean(part[indices] != part.repeat(np.diff(indptr))),
        "node_spread": abs(nodes / nodes.mean() - 1).max(),
        "train_spread": abs(seeds / seeds.mean() - 1).max(),
    }


if __name__ == "__main__":
    step, dataset, file, *numbers = sys.argv[1:]
    if step == "score":
        print(json.dumps(score(Path(dataset), np.load(file))))
    else:
        method = {"stream": stream, "METIS": metis}[step]
        np.save(file, method(Path(dataset), *map(int, numbers)).astype(np.uint16))
