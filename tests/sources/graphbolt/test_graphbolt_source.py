"""GraphBolt datasets as input: folders that DGL wrote, and raw ones. Nothing here imports DGL."""

import gzip
import pickle
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch
import yaml

import graphprep
from graphprep.runtime.budget import Budget
from graphprep.runtime.errors import GraphprepWarning, InputError
from graphprep.runtime.progress import silent
from graphprep.sources.graphbolt.format import FORMAT
from graphprep.sources.graphbolt.saved_tensors import open_saved
from graphprep.sources.io.table import ChunkOptions
from graphprep.sources.io.tree import folder_tree, zip_members
from graphprep.sources.protocol import Request
from tests.expected_warnings import graphbolt_repairs, unlike_published_scale
from tests.sources.graphbolt.graphbolt_data import (
    CITES,
    FIXTURES,
    WRITES,
    edges_of,
    item_set,
    save,
    write_metadata,
)

EDGE = "node:to:node"
GRAPH = "preprocessed/fused_csc_sampling_graph.pt"


@pytest.fixture
def untyped(tmp_path):
    return shutil.copytree(
        FIXTURES / "untyped", tmp_path / "untyped", ignore=lambda *_: ["preprocessed"]
    )


@pytest.fixture
def typed(tmp_path):
    return shutil.copytree(FIXTURES / "typed", tmp_path / "typed")


def converted(source, out, **options):
    dataset = graphprep.convert(source, out, **options).dataset
    report = graphprep.validate(out, raw=source, device="cpu")
    assert report.ok, report
    return dataset


def edit(file, change):
    metadata = yaml.safe_load(file.read_text())
    change(metadata)
    file.write_text(yaml.safe_dump(metadata))


def zipped(folder, path, lead="", compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for file in folder.rglob("*"):
            archive.write(file, lead + file.relative_to(folder).as_posix())
    return path


def contents(folder):
    files = (f for f in folder.rglob("*") if f.is_file() and f.name != "provenance.json")
    return {file.relative_to(folder): file.read_bytes() for file in files}


def lists(arrays):
    return {name: values.tolist() for name, values in arrays.items()}


def whole(table, reading):
    return np.concatenate([chunk.decode() for chunk in table.chunks(reading)])


def test_an_untyped_dataset_whose_graph_lost_its_edge_ids_is_read_raw(out):
    source = FIXTURES / "untyped"
    with pytest.warns(GraphprepWarning, match="raw files were read.*no edge IDs for row, weight"):
        dataset = converted(source, out)
    pairs, weights = (
        np.loadtxt(source / "edges.csv", int, delimiter=","),
        np.load(source / "weight.npy"),
    )
    expected = [(EDGE, *pair, [row], weights[row]) for row, pair in enumerate(pairs.tolist())]
    assert edges_of(dataset, "row", "weight") == sorted(expected)
    np.testing.assert_array_equal(dataset.node_data["node"]["feat"], torch.load(source / "feat.pt"))
    assert dataset.graph_data["whole"].tolist() == [[1] * 3] * 2
    assert (
        dataset.mapping["graphbolt_metadata.yaml"].read_text()
        == (source / "metadata.yaml").read_text()
    )

    assert dataset.node_data["node"]["label"].tolist() == [0, 1, 2, 1, -1, 2, -1, 0]
    assert lists(dataset.splits["train"]["node"]) == {"seeds": [5, 0, 3], "labels": [2, 0, 1]}
    assert (dataset.manifest.task.kind, dataset.manifest.task.num_classes) == ("multiclass", 3)
    (batch,) = graphprep.BatchLoader(dataset, "train", fanouts=[2], shuffle=False).epoch(0)
    assert batch.labels.tolist() == [2, 0, 1]

    assert lists(dataset.splits["link:train"][EDGE]) == {"edge": pairs[:4].tolist()}
    ranking = {"source_node": [0, 2], "target_node": [1, 3], "target_node_neg": [[4, 5], [6, 7]]}
    for split in ("link:valid", "link:test"):
        assert lists(dataset.splits[split][EDGE]) == ranking


@graphbolt_repairs
def test_a_wide_typed_dataset_is_repaired_and_equals_its_raw_form(typed, out, tmp_path):
    before = contents(typed)
    with pytest.warns(GraphprepWarning) as caught:
        graphprep.convert(typed, out)
    (message,) = (str(warning.message) for warning in caught)
    for name in ("indptr", "indices", "node_type_offset", "_ORIGINAL_EDGE_ID", "train_seeds.npy"):
        assert f"{name}: int64; now int32" in message
    assert "type_per_edge: int64; now uint8" in message
    assert "feat0.npy: unaligned, with data at byte 128" in message
    dataset = converted(typed, out)
    assert contents(typed) == before
    pairs, notes, weights = (np.load(typed / f"{name}.npy") for name in ("a", "note0", "weight1"))
    writes = zip([WRITES] * 9, *pairs.tolist(), notes.tolist(), weights.tolist(), strict=True)
    assert edges_of(dataset, "note", "weight")[:9] == sorted(writes)
    assert lists(dataset.splits["valid"][WRITES]) == {
        "edge": [[0, 4]],
        "edge_neg": [[1, 1], [2, 0]],
    }
    assert lists(dataset.splits["test"][CITES]) == {"seeds": [[4, 4], [3, 1]], "labels": [0, 1]}

    (typed / "preprocessed/feat0.npy").unlink()
    with pytest.warns(GraphprepWarning, match="raw files were read.*feat0.npy is missing"):
        raw = converted(typed, tmp_path / "raw")
    assert raw.manifest.arrays == dataset.manifest.arrays


@pytest.mark.parametrize(
    ("lead", "compression"), [("", zipfile.ZIP_STORED), ("a/b/typed/", zipfile.ZIP_DEFLATED)]
)
@graphbolt_repairs
def test_a_zip_gives_the_bytes_of_its_folder(typed, out, tmp_path, lead, compression):
    archive = zipped(typed, tmp_path / "any.zip", lead, compression)
    shutil.unpack_archive(archive, tmp_path / "unpacked")
    converted(archive, out, reverse_edges=True, dedup=True, self_loops="add")
    options = {"reverse_edges": True, "dedup": True, "self_loops": "add"}
    graphprep.convert(tmp_path / "unpacked", tmp_path / "other", **options)
    assert contents(out) == contents(tmp_path / "other")


@pytest.mark.parametrize("name", ["untyped", "typed"])
@graphbolt_repairs
def test_tables_cross_processes_and_depend_on_no_chunk_size(name, tmp_path):
    archive = zipped(FIXTURES / name, tmp_path / "any.zip")

    def tables(chunk_bytes):
        budget = Budget(1, chunk_bytes, 2**20, 2**20)
        recipe = FORMAT.recognise(archive).recipe
        request = Request(FORMAT.tree(archive, recipe), recipe, budget, tmp_path, silent)
        copies = pickle.loads(pickle.dumps(FORMAT.open(request))).tables()
        return {n: whole(table, ChunkOptions(chunk_bytes, tmp_path)) for n, table in copies.items()}

    np.testing.assert_equal(tables(24), tables(2**20))


def test_neither_torch_nor_dgl_is_imported(out):
    code = "import sys; sys.modules.update(torch=None, dgl=None); import graphprep.__main__"
    command = [sys.executable, "-c", code, "convert", FIXTURES / "typed", "-o", out]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and done.stderr.count("type_per_edge: int64") == 1, done.stderr


def test_attributes_that_the_preprocessor_did_not_write_are_in_csc_order(typed, out, tmp_path):
    in_raw_order = np.concatenate([np.load(typed / f"weight{i}.npy") for i in (1, 0)])
    (typed / "preprocessed/dataset_hash_value.txt").write_text("{}")
    with pytest.warns(GraphprepWarning, match="weight: edge attributes taken in CSC order"):
        dataset = converted(typed, out)
    # DGL sorts the relations' edges, one relation after the other, stably by destination.
    destinations = np.concatenate([np.load(typed / f"{name}.npy")[1] for name in "ap"])
    found = np.concatenate([dataset.edge_data[type]["weight"] for type in (WRITES, CITES)])
    np.testing.assert_array_equal(found[np.argsort(destinations, kind="stable")], in_raw_order)


@graphbolt_repairs
def test_edges_that_share_and_skip_rows_keep_their_features(untyped, out, tmp_path):
    first = graphprep.convert(untyped, tmp_path / "first", reverse_edges=True, dedup=True).dataset
    graphprep.export(first.path, tmp_path / "exported", to="graphbolt")
    with pytest.warns(GraphprepWarning, match="edges share or skip some of 20 rows"):
        dataset = converted(tmp_path / "exported", out)
    assert edges_of(dataset, "row") == edges_of(first, "row")
    assert edges_of(converted(out, tmp_path / "again"), "row") == edges_of(first, "row")


def test_edge_features_without_edge_ids_or_raw_files_are_refused(tmp_path, out):
    shutil.copytree(FIXTURES / "untyped/preprocessed", tmp_path / "in/preprocessed")
    with pytest.raises(InputError, match=r"graph\.pt: it has no _ORIGINAL_EDGE_ID.*row, weight"):
        graphprep.convert(tmp_path / "in", out)


@pytest.mark.parametrize("container", ["zip", "legacy", "deflated"])
def test_views_of_tensors_stream(tmp_path, container):
    base = torch.arange(120).reshape(10, 4, 3)
    flat = base.reshape(10, 12)
    views = [base, base[3:7], base[::3, 1:3], flat[:, 5], flat.t(), flat[:2].t(), base[2:3].half()]
    for view in [*views, base.transpose(1, 2), base > 7]:
        path = tmp_path / "in/x.pt"
        path.parent.mkdir(exist_ok=True)
        torch.save(view, path, _use_new_zipfile_serialization=container != "legacy")
        file = folder_tree(path.parent, [path])["x.pt"]
        if container == "deflated":
            file = zip_members(zipped(path.parent, tmp_path / "x.zip"))["x.pt"]
        saved = open_saved(file, silent)
        found = whole(saved.table("x.pt", saved.value), ChunkOptions(200, tmp_path))
        np.testing.assert_array_equal(found, view.numpy(), strict=True)


@graphbolt_repairs
@unlike_published_scale
def test_an_export_with_hidden_labels_converts_back(tmp_path, out):
    archive = graphprep.synth("mag240m", tmp_path / "raw.zip", scale=2e-5).path
    first = graphprep.convert("mag240m", tmp_path / "first", raw=archive).dataset
    graphprep.export(first.path, tmp_path / "export", to="graphbolt")
    again, labels = converted(tmp_path / "export", out), first.node_data["paper"]["label"]
    assert -2 in again.splits["test"]["paper"]["labels"]
    np.testing.assert_array_equal(again.node_data["paper"]["label"], np.maximum(labels, -1))
    np.testing.assert_array_equal(again.graph.indices, first.graph.indices)


@pytest.mark.parametrize(
    ("labels", "task", "kind", "column"),
    [
        ([2.0, np.nan], {"num_classes": 3}, "multiclass", [0, -1, 2, -1]),
        ([-100, 1], {"num_classes": 3}, "multiclass", [0, -1, -1, 1]),
        ([0.5, -3.0], {}, "regression", [0, np.nan, 0.5, -3]),
        ([7, -9], {"name": "Node regression"}, "regression", [0, -1, 7, -9]),
        ([[True, False], [False, True]], {}, "binary", [[0, 0], [-1, -1], [1, 0], [0, 1]]),
    ],
)
@graphbolt_repairs
def test_kinds_of_labels(untyped, out, labels, task, kind, column):
    sets = {
        "train_set": item_set(untyped, "a", seeds=[0], labels=np.zeros_like(labels[:1])),
        "test_set": item_set(untyped, "b", seeds=[2, 3], labels=labels),
    }
    # The second task's seeds overlap the first's.
    edit(untyped / "metadata.yaml", lambda m: m.update(tasks=[task | sets, m["tasks"][0]]))
    dataset = converted(untyped, out)
    assert dataset.manifest.task.kind == kind
    np.testing.assert_array_equal(dataset.node_data["node"]["label"][:4], column)
    np.testing.assert_array_equal(dataset.splits["test"]["node"]["labels"], labels)
    assert dataset.node_data["node"]["node_classification:label"][5] == 2


@pytest.mark.parametrize(
    ("name", "values"),
    [("indexes", [0, 1, 0, 1, 0, 1]), ("seeds", [[0, 1], [2, 3], [0, 4], [1, 5], [2, 6], [2, 7]])],
)
@graphbolt_repairs
def test_a_link_set_that_is_no_ranking_keeps_its_arrays(untyped, out, name, values):
    save(untyped, f"l2_{name}.npy", np.array(values))
    given = {n: np.load(untyped / f"l2_{n}.npy") for n in ("seeds", "labels", "indexes")}
    assert lists(converted(untyped, out).splits["link:test"][EDGE]) == lists(given)


def test_no_task_gzipped_edges_and_a_name_used_twice(untyped, out, tmp_path):
    (untyped / "e.csv.gz").write_bytes(gzip.compress((untyped / "edges.csv").read_bytes()))

    def change(metadata):
        del metadata["tasks"]
        metadata["graph"]["edges"][0]["path"] = "./e.csv.gz"
        metadata["feature_data"][1]["name"] = "weight"

    edit(untyped / "metadata.yaml", change)
    with pytest.warns(GraphprepWarning, match="is taken, so the attribute is weight_attribute"):
        dataset = converted(untyped, out)
    assert dataset.manifest.task is None and "task" not in dataset.manifest.recipe
    again = converted(out, tmp_path / "again")
    names = ("weight", "weight_attribute")
    assert edges_of(again, *names) == edges_of(dataset, *names)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("path: feat.pt", "path: ../feat.pt", "the path '../feat.pt' leads outside the input"),
        ("path: feat.pt", "path: /feat.pt", "the path '/feat.pt' leads outside the input"),
        ("path: feat.pt", "path: gone.pt", "it names 'gone.pt', which is missing"),
        ("path: feat.pt", "path: row.npy", r"row\.npy: not a readable \.pt file"),
        ("format: csv", "format: tsv", r"metadata\.yaml: .*'tsv'.*graph\.edges\[0\]\.format"),
        ("tasks:", "tasks: [", r"(?s)metadata\.yaml: not valid GraphBolt metadata.*line \d+"),
        ("num: 8", "num: 9", r"feat\.pt: it has 8 rows, but the graph's count of node says 9"),
        ("name: feat", "name: feat\n  type: paper", "the type 'paper', but the graph has node"),
        ("name: seed_nodes", "name: ids", "train set of node_classification has no array named"),
    ],
)
def test_bad_metadata(untyped, out, old, new, message):
    file = untyped / "metadata.yaml"
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        graphprep.convert(untyped, out)


@pytest.mark.parametrize(
    ("file", "values", "message"),
    [
        ("edges.csv", [[0, 1]] * 19 + [[1, 8]], r"edges\.csv, row 20: ID 8 is out of range"),
        ("test_seeds.npy", [7, 2**32], r"test_seeds\.npy, row 2: ID 4294967296 is out of range"),
        ("test_seeds.npy", [5, 2], "the label of node 5 has two different values"),
        ("test_labels.npy", [0], r"test_labels\.npy: it has 1 rows, but .*test_seeds\.npy says 2"),
        ("l0_seeds.npy", [[0, 1, 2]], "expected a node or a pair of nodes"),
        ("feat.pt", torch.ones(3).expand(8, 3), r"feat\.pt: its rows overlap"),
    ],
)
@graphbolt_repairs
def test_bad_arrays(untyped, out, file, values, message):
    save(untyped, file, values)
    with pytest.raises(InputError, match=message):
        graphprep.convert(untyped, out)
    assert not out.exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ([6199], [6200], "its version is 6200"),
        ([0, 3, 8], [0, 3, 9], r"\[node_type_offset\]: \[0, 3, 9\] must ascend from 0 to 8"),
        ([0, 3, 8], [0, 1, 8], r"\[indices\], row \d+: the edge joins nodes of the wrong types"),
    ],
)
def test_bad_topology(typed, out, old, new, message):
    with zipfile.ZipFile(typed / GRAPH) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(typed / GRAPH, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, np.array(new).data if data == np.array(old).tobytes() else data)
    with pytest.raises(InputError, match=message):
        graphprep.convert(typed, out)


@graphbolt_repairs
def test_a_damaged_or_foreign_graph_file_is_refused(typed, out):
    content = (typed / GRAPH).read_bytes()
    weight = np.load(typed / "weight1.npy").tobytes()
    for damaged, message in [
        (content[:-100], "not a whole zip archive"),
        (content.replace(weight, weight[::-1]), "CRC check failed"),
        ((FIXTURES / "untyped/feat.pt").read_bytes(), "it holds no FusedCSCSamplingGraph"),
    ]:
        (typed / GRAPH).write_bytes(damaged)
        with pytest.raises(InputError, match=message):
            graphprep.convert(typed, out)


def test_an_empty_edge_file_is_pointed_out(tmp_path, out):
    edges = [save(tmp_path / "in", "e.csv", [])]
    write_metadata(tmp_path / "in", graph={"nodes": [{"num": 3}], "edges": edges})
    with pytest.warns(GraphprepWarning, match=r"e\.csv is empty"):
        assert converted(tmp_path / "in", out).graph.indptr.tolist() == [0] * 4


def test_a_link_may_not_leave_the_input(untyped, out, tmp_path):
    (untyped / "row.npy").rename(tmp_path / "row.npy")
    (untyped / "row.npy").symlink_to(tmp_path / "row.npy")
    with pytest.raises(InputError, match=r"row\.npy: a link leads from it to outside the input"):
        graphprep.convert(untyped, out)


def test_what_is_and_is_not_a_dataset(arxiv, tmp_path):
    assert FORMAT.recognise(FIXTURES / "untyped").recipe.name == "tiny_untyped"
    (arxiv / "metadata.yaml").write_text("author: someone")
    for path in (arxiv, arxiv / "metadata.yaml", zipped(arxiv, tmp_path / "arxiv.zip")):
        assert FORMAT.recognise(path) is None
    with pytest.raises(InputError, match="holds several datasets: typed/, untyped/"):
        FORMAT.recognise(FIXTURES)
