"""The graphs of partition.py, as datasets that hold each undirected pair in both directions.

Usage: NAME FOLDER DATA SCALE MIXING
"""

import shutil
import sys
from pathlib import Path

import numpy as np

import graphprep

REAL = {
    "ca_hepph": ("ca_hepph/CA-HepPh.txt", {}),
    "wikipedia_squirrel": (
        "wikipedia_squirrel/squirrel_edges.csv",
        {"delimiter": ",", "skiprows": 1},
    ),
}
RECIPE = """recipe_version = 1
name = "pairs"
layout = "tables"
node_tables = [{{ count = {nodes} }}]
edge_tables = [{{ files = "pairs.npy" }}]
splits.files.train = "train.npy"
"""
PLANTED_NODES, PLANTED_DRAWS, REGIONS = 5_000_000, 57_000_000, 50


def real(name: str, data: Path) -> np.ndarray:
    path, options = REAL[name]
    pairs = np.loadtxt(data / path, np.int64, **options)
    return np.unique(pairs, return_inverse=True)[1].reshape(-1, 2)


def grid(scale: float) -> np.ndarray:
    """A square mesh with shuffled IDs: no hubs and no communities."""
    side = int(1000 * scale**0.5)
    ids = np.random.default_rng(0).permutation(side**2).reshape(side, side)
    across, down = (ids[:, :-1], ids[:, 1:]), (ids[:-1], ids[1:])
    return np.concatenate([np.stack(ends, axis=-1).reshape(-1, 2) for ends in (across, down)])


def power_law(rng: np.random.Generator, exponent: float, low: int, high: int, n: int) -> np.ndarray:
    return rng.uniform(high ** (1 - exponent), low ** (1 - exponent), n) ** (1 / (1 - exponent))


def planted(scale: float, mixing: float) -> np.ndarray:
    """A degree-corrected block model in two tiers, with shuffled IDs.

    An edge leaves its community with probability `mixing`: half of those for anywhere in the
    community's region, and half for anywhere at all. Ends are drawn in proportion to degree.
    """
    rng, nodes = np.random.default_rng(0), int(PLANTED_NODES * scale)
    ends = np.cumsum(power_law(rng, 2, 200, max(nodes // 100, 400), nodes // 200 + 1)).astype(int)
    communities = np.concatenate([[0], ends[ends < nodes], [nodes]])
    regions = communities[np.linspace(0, len(communities) - 1, REGIONS + 1).astype(int)]
    # A node has as many stubs as it is expected to have edges, so a uniform stub is a weighted end.
    stubs = power_law(rng, 2.5, 7, 20_000, nodes).round().astype(int)
    first_stub = np.concatenate([[0], np.cumsum(stubs)])
    owners = rng.permutation(nodes).astype(np.int32).repeat(stubs)
    pieces, draws, crossing = [], int(PLANTED_DRAWS * scale), 0
    for done in range(0, draws, 2**22):
        start = np.sort(rng.integers(0, len(owners), min(2**22, draws - done)))
        low, high, reach = 0, len(owners), rng.random(len(start))
        for bounds, share in ((first_stub[regions], mixing / 2), (first_stub[communities], mixing)):
            inside = np.searchsorted(bounds, start, "right")
            low = np.where(reach >= share, bounds[inside - 1], low)
            high = np.where(reach >= share, bounds[inside], high)
        end = rng.integers(low, high)
        crossing += np.count_nonzero(inside != np.searchsorted(bounds, end, "right"))
        pieces.append(np.stack([owners[start], owners[end]], axis=1))
    sizes = np.diff(communities)
    print(
        f"synthetic: {len(sizes):,} communities of up to {sizes.max():,} nodes (median"
        f" {np.median(sizes):,.0f}); {crossing / draws:.1%} of the drawn edges leave theirs"
    )
    return np.concatenate(pieces)


def convert(pairs: np.ndarray, output: Path) -> None:
    """With a random tenth of the nodes to train on."""
    raw, nodes = output.with_suffix(".raw"), int(pairs.max()) + 1
    raw.mkdir(parents=True)
    np.save(raw / "pairs.npy", pairs)
    np.save(raw / "train.npy", np.random.default_rng(1).permutation(nodes)[: nodes // 10])
    (raw / "pairs.toml").write_text(RECIPE.format(nodes=nodes))
    transforms = {"reverse_edges": True, "dedup": True, "self_loops": "remove"}
    graphprep.convert(raw / "pairs.toml", output, memory="2GiB", **transforms)
    shutil.rmtree(raw)


if __name__ == "__main__":
    name, folder, data, scale, mixing = sys.argv[1:]
    if name in REAL:
        convert(real(name, Path(data)), Path(folder))
    else:
        synthetic = grid(float(scale)) if name == "grid" else planted(float(scale), float(mixing))
        convert(synthetic, Path(folder))
