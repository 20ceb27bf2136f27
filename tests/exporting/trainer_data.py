"""Datasets, and plain-Python expectations, for the tests of exports and of trainers."""

import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np

import graphprep
from tests.expected_warnings import convert_synthetic
from tests.sampling.datasets import write_dataset, write_library
from tests.tables import helpers as tables

CHECKOUT = Path(__file__).parents[2]
# Beyond ASCII, and beyond 16 bits.
BUYER = "k\xe4ufer\U0001f600"
# Name: the recipe, its scale, and the options of convert.
SYNTHETIC = {
    "arxiv": ("ogbn-arxiv", 0.003, {}),
    "int8": ("ogbn-arxiv", 0.003, {"feature_dtype": "int8", "self_loops": "add"}),
    "proteins": ("ogbn-proteins", 0.0003, {"feature_dtype": "bfloat16"}),
    "mag240m": ("mag240m", 0.000005, {"reverse_edges": True, "edge_ids": True}),
    "collab": ("ogbl-collab", 0.001, {}),
    "ddi": ("ogbl-ddi", 0.01, {}),
    "citation2": ("ogbl-citation2", 0.0001, {}),
    "biokg": ("ogbl-biokg", 0.0003, {"reverse_edges": True}),
    "wikikg90m": ("wikikg90mv2", 0.000003, {}),
    "molpcba": ("ogbg-molpcba", 0.0003, {}),
    "ppa": ("ogbg-ppa", 0.0002, {}),
    "code2": ("ogbg-code2", 0.0002, {}),
}


class Datasets(dict):
    """Each is made on first use."""

    def __init__(self, folder):
        self.folder = folder

    def __missing__(self, name):
        out = self.folder / name
        if name == "library":
            self[name] = write_library(out)
        elif name == "bipartite":
            edges = {f"{BUYER}:buys:item": ([0, 2, 2, 1], [1, 0, 1, 1])}
            splits = {("train", "item"): [1, 0], ("valid", "item"): []}
            self[name] = write_dataset(out, {BUYER: 3, "item": 2}, edges, splits=splits)
        elif name == "tables":
            self[name] = tables.convert(_write_tables(self.folder), out, reverse_edges=True)
        elif name == "part":
            graphprep.partition(self["tables"].path, out, parts=2, method="random")
            self[name] = graphprep.load(out / "part-1")
        else:
            recipe, scale, options = SYNTHETIC[name]
            graphprep.synth(recipe, self.folder / f"{name}.zip", scale=scale, feature_width=8)
            raw = self.folder / f"{name}.zip"
            self[name] = convert_synthetic(recipe, out, raw, **options)
        return self[name]

    def ogb_root(self, name, root):
        """Lays out the same raw data for `ogb`, which then has nothing to download."""
        recipe = self[name].manifest.name
        with zipfile.ZipFile(self.folder / f"{name}.zip") as archive:
            archive.extractall(root / "unpacked")
        (folder,) = (root / "unpacked").iterdir()
        return ogb_root(folder, recipe, root)


def _write_tables(folder):
    """Text IDs and 64-bit ones, a text column, text classes and seeded splits."""
    text = """
        splits.fractions = { train = 0.5, valid = 0.25, test = 0.25 }
        [[node_tables]]
        files = "papers.csv"
        type = "paper"
        id = 0
        columns = { feat = { first = 1, last = 2 }, label = 3, title = 4 }
        [[edge_tables]]
        files = "writes.csv"
        src_type = "author"
        dst_type = "paper"
        columns.weight = 2
    """
    papers = "".join(f"p{n},{n},{n / 2},{'ab'[n % 2]},On {n}\n" for n in range(40))
    writes = "".join(f"{2**64 - 1 - n % 23},p{n % 40},{n / 4}\n" for n in range(100))
    files = {"papers_csv": f"id,f0,f1,class,title\n{papers}", "writes_csv": f"src,dst,w\n{writes}"}
    return tables.recipe(folder, text, **files)


def tensor_columns(columns):
    """The names of those that trainers get."""
    return [n for n, c in columns.items() if isinstance(c, np.ndarray) and n != "_original_id"]


def ogb_root(folder, recipe, root):
    copy = shutil.copytree(folder, root / recipe.replace("-", "_"), copy_function=shutil.copyfile)
    copy.chmod(0o755)
    (copy / "processed").mkdir(exist_ok=True)
    (copy / "RELEASE_v1.txt").touch()
    return str(root)


def edges_by_type(ds):
    """(local source, local destination, row of edge data or None) for each type, in CSC order."""
    graph = ds.graph
    first = dict(zip(ds.node_types, graph.node_type_offset.tolist(), strict=False))
    count = graph.num_edges
    types = [0] * count if graph.type_per_edge is None else graph.type_per_edge.tolist()
    rows = [None] * count if graph.edge_ids is None else graph.edge_ids.tolist()
    columns = np.repeat(np.arange(graph.num_nodes), np.diff(graph.indptr)).tolist()
    edges = {name: [] for name in ds.edge_types}
    for u, v, number, row in zip(graph.indices.tolist(), columns, types, rows, strict=True):
        name = ds.edge_types[number]
        source, _, destination = name.split(":")
        edges[name].append((u - first[source], v - first[destination], row))
    return edges


def run_example(name, *arguments):
    """Returns the losses that it printed, and all of its output."""
    command = [sys.executable, CHECKOUT / "examples" / name, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [float(loss) for loss in re.findall(r"loss ([\d.]+)", done.stdout)], done.stdout


def mapped_file(tensor):
    """The file whose pages hold the tensor, if any does."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, *fields = line.split(maxsplit=5)
        low, high = (int(end, 16) for end in span.split("-"))
        if low <= tensor.data_ptr() < high and len(fields) == 5:
            return Path(fields[-1])
    return None
