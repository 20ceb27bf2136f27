"""Small raw datasets, written by hand with no help from graphprep."""

import gzip
import zipfile
from pathlib import Path

import numpy as np
import pytest

SHARED = Path(__file__).parents[2] / "shared" / "data"


def real(name):
    if not (SHARED / name).is_dir():
        pytest.skip(f"the real {name} is not at ../shared/data")
    return SHARED / name


def write_gz(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text if isinstance(text, bytes) else text.encode()))


def write_csv(path, rows):
    write_gz(path, "".join(",".join(map(str, np.atleast_1d(row))) + "\n" for row in rows))


def save_npy(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, values)


def zip_folder(folder, prefix="", method=zipfile.ZIP_DEFLATED):
    archive = folder.with_suffix(".zip")
    with zipfile.ZipFile(archive, "w", method) as out:
        for path in sorted(folder.rglob("*")):
            out.write(path, prefix + path.relative_to(folder).as_posix())
    return archive


def write_recipe(
    path, layout="ogb-csv", top="", task='level = "node"\nkind = "multiclass"', rest=""
):
    head = f'recipe_version = 1\nname = "toy"\nlayout = "{layout}"\n{top}'
    path.write_text(f"{head}\n[task]\n{task}\n{rest}")
    return path


def files_of(dataset):
    """Every file but the one that may differ between runs."""
    paths = (p for p in dataset.rglob("*") if p.is_file() and p.name != "provenance.json")
    return {path.relative_to(dataset): path.read_bytes() for path in paths}


ARXIV_EDGES = [(0, 1), (0, 2), (0, 3), (1, 3), (4, 0)]


def tiny_arxiv(folder):
    """Six nodes; the last has no edges."""
    write_csv(folder / "raw/edge.csv.gz", ARXIV_EDGES)
    write_csv(folder / "raw/num-node-list.csv.gz", [6])
    write_csv(folder / "raw/num-edge-list.csv.gz", [5])
    write_csv(folder / "raw/node-feat.csv.gz", np.arange(12).reshape(6, 2) / 4)
    write_csv(folder / "raw/node_year.csv.gz", range(2015, 2021))
    write_csv(folder / "raw/node-label.csv.gz", [0, 1, 2, 0, 1, 2])
    for name, seeds in {"train": [3, 0, 1], "valid": [2], "test": [5, 4]}.items():
        write_csv(folder / f"split/time/{name}.csv.gz", seeds)
    (folder / "RELEASE_v1.txt").touch()
    return folder


def tiny_mag240m(folder, order="C"):
    """Nine papers, three authors and two institutions."""
    import torch  # Here, because processes that only compare files would pay seconds for it.

    papers = folder / "processed/paper"
    save_npy(papers / "node_feat.npy", np.arange(27, dtype="f2").reshape(9, 3).copy(order))
    save_npy(papers / "node_label.npy", np.array([0, 1, 2, np.nan, -1, -1, -1, -1, -1]))
    save_npy(papers / "node_year.npy", np.arange(2012, 2021))
    for name, pairs in {
        "paper___cites___paper": [[0, 1, 1, 8, 2], [1, 0, 2, 0, 2]],
        "author___writes___paper": [[0, 0, 1], [0, 8, 0]],
        "author___affiliated_with___institution": [[0, 1, 2], [1, 1, 1]],
    }.items():
        save_npy(folder / f"processed/{name}/edge_index.npy", np.array(pairs, order=order))
    torch.save({"paper": 9, "author": 3, "institution": 2, "num_classes": 3}, folder / "meta.pt")
    splits = {"train": np.array([1, 0]), "valid": np.array([2]), "test": np.arange(4, 9)}
    torch.save(splits, folder / "split_dict.pt")
    (folder / "RELEASE_v1.txt").touch()
    return folder
