"""What --feature-dtype does to GraphSAGE's accuracy, on Kelvin Lawrence's air-routes graph.

python examples/feature_precision.py FOLDER

FOLDER holds air-routes-latest-nodes.csv and -edges.csv, from github.com/krlawrence/graph. The task
is made up here: an airport's country, from its position, height and runways, and from its routes.
"""

import argparse
import csv
import tempfile
from pathlib import Path

import numpy as np
from sage_torch import accuracy, train

import graphprep

FEATURES = ("lat:double", "lon:double", "elev:int", "longest:int", "runways:int")
RECIPE = """recipe_version = 1
name = "air-routes"
layout = "ogb-csv"
split = "r"
task = {{ level = "node", kind = "multiclass", num_classes = {classes} }}
"""


def rows_labelled(path, label):
    with path.open(encoding="utf-8", newline="") as file:
        return [row for row in csv.DictReader(file) if row["~label"] == label]


def write_ogb_layout(source, folder):
    airports = rows_labelled(source / "air-routes-latest-nodes.csv", "airport")
    routes = rows_labelled(source / "air-routes-latest-edges.csv", "route")
    ids = {row["~id"]: number for number, row in enumerate(airports)}
    features = np.array([[row[name] for name in FEATURES] for row in airports], float)
    countries, labels = np.unique([row["country:string"] for row in airports], return_inverse=True)
    order = np.random.default_rng(0).permutation(len(ids))
    seeds = np.split(order, [len(ids) * 6 // 10, len(ids) * 7 // 10])
    tables = {
        "raw/edge": [(ids[row["~from"]], ids[row["~to"]]) for row in routes],
        "raw/num-node-list": [len(ids)],
        "raw/num-edge-list": [len(routes)],
        "raw/node-feat": (features - features.mean(0)) / features.std(0),
        "raw/node-label": labels,
        **dict(zip(("split/r/train", "split/r/valid", "split/r/test"), seeds, strict=True)),
    }
    for name, table in tables.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(folder / f"{name}.csv.gz", table, "%.9g", ",")
    (folder / "recipe.toml").write_text(RECIPE.format(classes=len(countries)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epochs", type=int, default=50)
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        raw = Path(work, "raw")
        write_ogb_layout(args.folder, raw)
        for dtype in (None, "float16", "bfloat16", "int8"):
            out = Path(work, dtype or "float32")
            ds = graphprep.convert(raw / "recipe.toml", out, raw=raw, feature_dtype=dtype).dataset
            scores = []
            for seed in range(args.seeds):
                *_, (_, model) = train(ds, args.epochs, seed=seed)
                scores.append(100 * accuracy(model, ds, "test", fanouts=(-1, -1)))
            print(f"{out.name}: test accuracy {np.mean(scores):.2f}% ± {np.std(scores):.2f}")
