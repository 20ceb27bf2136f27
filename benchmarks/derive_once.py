"""One side of benchmarks/derive.py, in its own process: authors' means, then institutions'."""

import json
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

from graphprep.recipe.type_names import endpoints
from graphprep.runtime.disk import sync
from graphprep.store.manifest import read_manifest

STEPS = {
    "author": "author:writes:paper",
    "institution": "author:affiliated_with:institution",
}


def with_graphprep(dataset: Path, out: Path, memory: str) -> None:
    from graphprep.build.derive.means import derive_means
    from graphprep.runtime.budget import plan_budget
    from graphprep.runtime.context import Context
    from graphprep.runtime.progress import silent
    from graphprep.runtime.workers import Workers

    manifest, budget = read_manifest(dataset), plan_budget(memory, None)
    features, root = manifest.find("node_data", "feat", "paper"), dataset
    with Workers(budget.threads) as workers:
        context = Context(budget, workers, out, silent)
        for step in STEPS.items():
            job = partial(derive_means, manifest, dataset, *step, features, root, out, context)
            (features,), root = workers.run([job]), out
    for node_type in STEPS:
        sync(out / f"nodes/{node_type}/feat.npy")


def with_scipy(dataset: Path, out: Path) -> None:
    import scipy.sparse

    manifest = read_manifest(dataset)
    indptr, indices, types, offsets = (
        np.load(dataset / f"graph/{name}.npy")
        for name in ("indptr", "indices", "type_per_edge", "node_type_offset")
    )
    nodes = {t.name: offsets[i : i + 2] for i, t in enumerate(manifest.node_types)}
    features = np.load(dataset / "nodes/paper/feat.npy")
    for node_type, relation in STEPS.items():
        (first_source, end_source), (first, end) = (nodes[name] for name in endpoints(relation))
        span = slice(indptr[first], indptr[end])
        kept = types[span] == [t.name for t in manifest.edge_types].index(relation)
        destinations = np.arange(end - first).repeat(np.diff(indptr[first : end + 1]))[kept]
        matrix = scipy.sparse.coo_array(
            (np.ones(len(destinations), "f4"), (indices[span][kept] - first_source, destinations)),
            shape=(end_source - first_source, end - first),
        )
        matrix = (matrix if endpoints(relation)[0] == node_type else matrix.T).tocsr()
        sums = matrix @ features.astype(np.float32)
        sums /= np.maximum(matrix.sum(axis=1), 1)[:, None]
        features = sums.astype(np.float16)
        del sums
        (out / "nodes" / node_type).mkdir(parents=True)
        np.save(out / f"nodes/{node_type}/feat.npy", features)
    for node_type in STEPS:
        sync(out / f"nodes/{node_type}/feat.npy")


def compare(ours: Path, theirs: Path) -> dict[str, float]:
    """The share of values that differ, and the largest difference in float16 steps at the row's
    largest value: a sum that cancels keeps the rounding of its larger terms."""
    values = different = steps = 0
    for node_type in STEPS:
        left, right = (np.load(p / f"nodes/{node_type}/feat.npy", "r") for p in (ours, theirs))
        assert left.shape == right.shape
        for first in range(0, len(left), 2**13):
            a, b = left[first : first + 2**13], right[first : first + 2**13]
            unequal = a.view(np.uint16) != b.view(np.uint16)
            values, different = values + a.size, different + int(np.count_nonzero(unequal))
            a, b = (rows[unequal.any(axis=1)] for rows in (a, b))
            spacing = np.spacing(abs(b).max(axis=1, keepdims=True)).astype("f4")
            steps = np.max(abs(a.astype("f4") - b) / spacing, initial=steps)
    return {"different": different / values, "steps": float(steps)}


def io_counters() -> dict[str, int]:
    lines = Path("/proc/self/io").read_text().splitlines()
    return {name: int(value) for name, value in (line.split(": ") for line in lines)}


def main() -> None:
    side, first, second, *rest = sys.argv[1:]
    if side == "compare":
        print(json.dumps(compare(Path(first), Path(second))))
        return
    Path(second).mkdir()
    before, started = io_counters(), time.perf_counter()
    {"graphprep": with_graphprep, "scipy": with_scipy}[side](Path(first), Path(second), *rest)
    counted = {name: value - before[name] for name, value in io_counters().items()}
    print(json.dumps(counted | {"seconds": time.perf_counter() - started}))


if __name__ == "__main__":
    main()
