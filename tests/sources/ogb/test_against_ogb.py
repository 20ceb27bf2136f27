"""Real and synthetic datasets against `ogb`'s own loaders."""

import shutil
import zipfile

import numpy as np
import pytest
from ogb.graphproppred import GraphPropPredDataset
from ogb.io import DatasetSaver

import graphprep
from tests.expected_warnings import may_warn, unlike_published_scale
from tests.raw_data import files_of, real, write_recipe

SCALES = {
    "ogbn-arxiv": 0.005,
    "ogbn-products": 0.0003,
    "ogbn-proteins": 0.001,
    "ogbn-mag": 0.0005,
    "ogbn-papers100M": 0.00001,
    "mag240m": 0.000005,
    "ogbg-molpcba": 0.001,
    "ogbg-molfreesolv": 0.2,
    "ogbg-ppa": 0.001,
    "ogbg-code2": 0.0005,
    "ogbl-ppa": 0.0002,
    "ogbl-collab": 0.002,
    "ogbl-ddi": 0.01,
    "ogbl-citation2": 0.0002,
    "ogbl-vessel": 0.0002,
    "ogbl-biokg": 0.001,
    "ogbl-wikikg2": 0.0002,
    "wikikg90mv2": 0.000005,
}
MARKS = {"ogbn-mag": may_warn("added loops have 0 in .*/reltype")}


def assert_valid(out, raw):
    report = graphprep.validate(out, raw=raw, ogb=True, device="cpu")
    assert report.ok, report.failures
    assert {"ogb", "raw-hash", "sampling"} <= {
        c.name for c in report.checks if c.status == "passed"
    }


@pytest.mark.parametrize(
    ("name", "edges", "feature_sum"),
    [
        ("molhiv", 2_259_376, 17_728_926),
        ("molbace", 111_536, 875_086),
        ("molesol", 30_856, 260_440),
    ],
)
def test_real_molecules(out, name, edges, feature_sum):
    folder = real(f"ogbg_{name}")
    ds = graphprep.convert(f"ogbg-{name}", out, raw=folder).dataset
    assert (ds.graph.num_edges, ds.node_data["node"]["feat"].sum()) == (edges, feature_sum)
    assert_valid(out, folder)


def test_each_real_molecule_without_going_through_validate(tmp_path, out):
    folder = shutil.copytree(
        real("ogbg_molesol"), tmp_path / "ogbg_molesol", copy_function=shutil.copyfile
    )
    folder.chmod(0o755)
    (folder / "processed").mkdir()
    (folder / "RELEASE_v1.txt").touch()
    expected = GraphPropPredDataset("ogbg-molesol", root=str(tmp_path))
    ds = graphprep.convert(folder, out).dataset

    graph, offsets = ds.graph, ds.graph_data["node_offset"]
    destinations = np.repeat(ds.all_nodes("node"), np.diff(graph.indptr))
    features = ds.gather("node:to:node", "feat", graph.edge_ids)
    for molecule, start, end in zip(expected.graphs, offsets[:-1], offsets[1:], strict=True):
        span = slice(graph.indptr[start], graph.indptr[end])
        ours = np.column_stack(
            [graph.indices[span] - start, destinations[span] - start, features[span]]
        )
        theirs = np.column_stack([molecule["edge_index"].T, molecule["edge_feat"]])
        assert sorted(ours.tolist()) == sorted(theirs.tolist())
        np.testing.assert_array_equal(
            ds.node_data["node"]["feat"][start:end], molecule["node_feat"]
        )
    assert ds.graph_data["label"].dtype == expected.labels.dtype
    np.testing.assert_allclose(ds.graph_data["label"], expected.labels, rtol=1e-14)
    for name, seeds in expected.get_idx_split().items():
        np.testing.assert_array_equal(ds.splits[name]["_graphs"]["seeds"], seeds)


@pytest.mark.parametrize("name", [pytest.param(name, marks=MARKS.get(name, ())) for name in SCALES])
@unlike_published_scale
def test_synthetic_copies(tmp_path, out, name):
    archive = graphprep.synth(name, tmp_path / "raw.zip", scale=SCALES[name]).path
    with pytest.warns(graphprep.GraphprepWarning, match="synthetic data differs"):
        assert graphprep.convert(name, out, raw=archive).dataset.manifest.synthetic
    assert_valid(out, archive)

    with zipfile.ZipFile(archive) as file:
        file.extractall(tmp_path / "extracted")
    graphprep.convert(
        name, tmp_path / "again", raw=tmp_path / "extracted", threads=1, memory="512MiB"
    )
    assert files_of(tmp_path / "again") == files_of(out)

    adding = "keep" if "kg" in name else "add"
    for loops, dedup in ((adding, True), (adding, False), ("remove", False)):
        options = {"reverse_edges": True, "dedup": dedup, "self_loops": loops, "edge_ids": True}
        graphprep.convert(name, out, raw=archive, force=True, **options)
        assert_valid(out, archive)


def saved_by_ogb(tmp_path, monkeypatch, name, graphs, labels, splits):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/README.md").touch()
    saver = DatasetSaver(name, is_hetero="num_nodes_dict" in graphs[0], version=1, root="saved")
    saver.save_graph_list(graphs)
    saver.save_target_labels(labels)
    saver.save_split(splits, "time")
    saver.copy_mapping_dir("notes")
    saver.save_task_info("multiclass classification", "acc", num_classes=3)
    saver.get_meta_dict()
    saver.zip()
    return next(tmp_path.glob("saved*/toy.zip"))


def test_a_typed_npz_dataset_that_ogb_wrote(tmp_path, monkeypatch, out):
    likes, follows = ("user", "likes", "item"), ("user", "follows", "user")
    graph = {
        "num_nodes_dict": {"user": 3, "item": 2},
        "edge_index_dict": {
            likes: np.array([[0, 1], [2, 1], [2, 0]]).T,
            follows: np.array([[0], [1]]),
        },
        "node_feat_dict": {"item": np.ones((2, 4))},
        "edge_feat_dict": {likes: np.array([[0.5], [1.5], [2.5]])},
    }
    splits = {
        name: {"user": np.array([seed])} for seed, name in enumerate(["train", "valid", "test"])
    }
    archive = saved_by_ogb(
        tmp_path, monkeypatch, "ogbn-toy", [graph], {"user": np.array([[0], [1], [2]])}, splits
    )
    task = 'level = "node"\nkind = "multiclass"\nnode_type = "user"'
    recipe = write_recipe(tmp_path / "toy.toml", "ogb-npz", 'split = "time"', task)
    ds = graphprep.convert(recipe, out, raw=archive, reverse_edges=True).dataset
    assert ds.edge_types == ["item:rev_likes:user", "user:follows:user", "user:likes:item"]
    assert ds.edge_data["item:rev_likes:user"]["feat"].tolist() == [[0.5], [1.5], [2.5]]
    assert_valid(out, archive)


def test_a_many_graph_npz_dataset_that_ogb_wrote(tmp_path, monkeypatch, out):
    graphs = [
        {"num_nodes": n, "edge_index": np.array([[0], [n - 1]]), "node_feat": np.ones((n, 2))}
        for n in (2, 1, 3)
    ]
    splits = {name: np.array([seed]) for seed, name in enumerate(["train", "valid", "test"])}
    archive = saved_by_ogb(
        tmp_path, monkeypatch, "ogbg-toy", graphs, np.array([[0], [1], [2]]), splits
    )
    recipe = write_recipe(
        tmp_path / "toy.toml", "ogb-npz", 'split = "time"', 'level = "graph"\nkind = "multiclass"'
    )
    ds = graphprep.convert(recipe, out, raw=archive).dataset
    assert ds.graph.indices.tolist() == [0, 2, 3]
    assert ds.graph_data["node_offset"].tolist() == [0, 2, 3, 6]
    assert_valid(out, archive)
