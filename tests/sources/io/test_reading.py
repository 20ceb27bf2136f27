"""Ordinary variations of the raw layouts, and the dtypes that columns get."""

import io
import zipfile

import numpy as np
import pytest
import torch

import graphprep
from graphprep.runtime.progress import silent
from graphprep.sources.io.npy_table import NpyTable
from graphprep.sources.io.table import ChunkOptions
from graphprep.sources.ogb.folders import open_tree
from tests.expected_warnings import (
    may_warn,
    unlike_published_counts,
    unlike_published_scale,
    unnamed_split_left_out,
)
from tests.raw_data import (
    files_of,
    save_npy,
    tiny_mag240m,
    write_csv,
    write_gz,
    write_recipe,
    zip_folder,
)

pytestmark = unlike_published_counts


def test_the_stored_arrays_of_a_tiny_graph(arxiv, out):
    ds = graphprep.convert("ogbn-arxiv", out, raw=arxiv).dataset
    assert (ds.node_types, ds.edge_types) == (["node"], ["node:to:node"])
    assert ds.graph.indptr.tolist() == [0, 1, 2, 3, 5, 5, 5]
    assert ds.graph.indices.tolist() == [4, 0, 0, 0, 1]
    assert ds.graph.type_per_edge is None and ds.graph.edge_ids is None
    assert ds.splits["train"]["node"]["seeds"].tolist() == [3, 0, 1]
    columns = {name: (values.dtype, values.shape) for name, values in ds.node_data["node"].items()}
    assert columns == {"feat": ("f4", (6, 2)), "label": ("i4", (6, 1)), "year": ("i4", (6, 1))}
    for path in out.rglob("*.npy"):
        assert np.load(path, mmap_mode="r").offset == 4096


def test_mag240m_labels_and_test_sets(mag240m, out):
    ds = graphprep.convert("mag240m", out, raw=mag240m).dataset
    assert ds.node_data["paper"]["label"].tolist() == [0, 1, 2, -1, -2, -2, -2, -2, -2]
    assert ds.node_data["paper"]["feat"].dtype == np.float16
    assert ds.graph.node_type_offset.tolist() == [0, 3, 5, 14]
    assert ds.splits["test-dev"]["paper"]["seeds"].tolist() == [4, 5, 6]
    assert ds.splits["test-challenge"]["paper"]["seeds"].tolist() == [7, 8]


@pytest.mark.parametrize("method", [None, zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_fortran_order_gives_the_same_arrays(tmp_path, mag240m, out, method):
    folder = tiny_mag240m(tmp_path / "fortran", order="F")
    raw = folder if method is None else zip_folder(folder, method=method)
    expected = graphprep.convert("mag240m", out, raw=mag240m).dataset.manifest.arrays
    assert graphprep.convert("mag240m", tmp_path / "f", raw=raw).dataset.manifest.arrays == expected


@pytest.mark.parametrize("prefix", ["", "arxiv/", "opt/nvme/data/arxiv/"])
def test_leading_folders_and_litter_do_not_matter(tmp_path, arxiv, out, prefix):
    archive = zip_folder(arxiv, prefix)
    with zipfile.ZipFile(archive, "a") as file:
        file.writestr(f"__MACOSX/{prefix}raw/._edge.csv.gz", "litter")
        file.writestr(f"{prefix}.zip", "stray")
    graphprep.convert("ogbn-arxiv", out, raw=archive)
    graphprep.convert("ogbn-arxiv", tmp_path / "plain", raw=arxiv)
    assert files_of(out) == files_of(tmp_path / "plain")


@pytest.mark.parametrize("name", ["arxiv", "ogbn_arxiv"])
def test_a_folder_is_found_under_either_name(tmp_path, arxiv, name):
    (tmp_path / "dataset/other").mkdir(parents=True)
    folder = arxiv.rename(tmp_path / "dataset" / name)
    by_parent = graphprep.convert("ogbn-arxiv", tmp_path / "a", raw=folder.parent).dataset
    assert graphprep.convert(folder, tmp_path / "b").dataset.manifest == by_parent.manifest


@unlike_published_scale
def test_species_is_read_before_and_after_ogb_renames_it(tmp_path, out):
    archive = graphprep.synth("ogbn-proteins", tmp_path / "p.zip", scale=1e-4).path
    with zipfile.ZipFile(archive) as file:
        file.extractall(tmp_path)
    assert "species" in graphprep.convert(tmp_path / "proteins", out).dataset.node_data["node"]
    raw = tmp_path / "proteins/raw"
    (raw / "species.csv.gz").rename(raw / "node_species.csv.gz")
    assert graphprep.convert(tmp_path / "proteins", out).up_to_date


@pytest.mark.parametrize(
    ("last", "dtype", "value"),
    [
        ("7", "i4", 7),
        (str(2**31), "i8", 2**31),
        ("0.5", "f4", 0.5),
        pytest.param("", "f4", np.nan, marks=may_warn(".* has 1 empty or NaN fields")),
    ],
)
def test_the_last_field_of_a_file_can_settle_its_dtype(arxiv, out, monkeypatch, last, dtype, value):
    monkeypatch.setattr("graphprep.runtime.budget._MAX_CHUNK", 4)
    write_gz(arxiv / "raw/node-feat.csv.gz", "-0,2\n" * 5 + f"3,{last}\n")
    features = graphprep.convert("ogbn-arxiv", out, raw=arxiv).dataset.node_data["node"]["feat"]
    assert features.tobytes() == np.array([[-0.0, 2]] * 5 + [[3, value]]).astype(dtype).tobytes()
    assert graphprep.validate(out, raw=arxiv, device="cpu").ok


@pytest.mark.parametrize(
    ("last_two", "stored"),
    [(["nan", "2.0"], [-1, 2]), (["-1.0", "2"], [-1, 2]), (['""', "-1"], [-1, -2])],
)
def test_float_class_labels_become_integers(arxiv, out, last_two, stored):
    write_csv(arxiv / "raw/node-label.csv.gz", ["0", "1", "2", "0", *last_two])
    labels = graphprep.convert("ogbn-arxiv", out, raw=arxiv).dataset.node_data["node"]["label"]
    assert (labels.dtype, labels[4:, 0].tolist()) == (np.int32, stored)
    assert graphprep.validate(out, raw=arxiv, ogb=True, device="cpu").ok


@pytest.mark.parametrize(
    ("source", "stored"),
    [("?", "?"), ("u1", "i4"), (">i8", "i4"), ("u8", "i4"), (">f4", "f4"), ("f8", "f8")],
)
def test_binary_column_dtypes(mag240m, out, source, stored):
    values = np.arange(9).astype(source)
    save_npy(mag240m / "processed/paper/node_extra.npy", values)
    extra = graphprep.convert("mag240m", out, raw=mag240m).dataset.node_data["paper"]["extra"]
    assert (extra.dtype, extra.tolist()) == (stored, values.tolist())


def test_ids_written_as_whole_floats(arxiv, out):
    write_gz(arxiv / "split/time/train.csv.gz", "3.000000000000000000e+00\n0.0\n")
    ds = graphprep.convert("ogbn-arxiv", out, raw=arxiv).dataset
    assert ds.splits["train"]["node"]["seeds"].tolist() == [3, 0]


@unnamed_split_left_out
def test_a_recipe_may_name_a_narrower_type(tmp_path, arxiv, out):
    def convert(store_as):
        columns = f'[nodes.node]\ncolumns.year = {{ dtype = "int64", store_as = "{store_as}" }}'
        recipe = write_recipe(tmp_path / "toy.toml", rest=columns)
        return graphprep.convert(recipe, out, raw=arxiv).dataset

    with pytest.raises(graphprep.InputError, match=r"node_year\.csv\.gz, row 1: 2015 does not fit"):
        convert("uint8")
    assert convert("int16").node_data["node"]["year"].dtype == np.int16


def test_added_loops_get_rows_of_zeros_and_weights_of_one(arxiv, out):
    write_csv(arxiv / "raw/edge_weight.csv.gz", [0.5] * 5)
    write_csv(arxiv / "raw/edge-feat.csv.gz", [(7, 8)] * 5)
    ds = graphprep.convert("ogbn-arxiv", out, raw=arxiv, self_loops="add").dataset
    assert ds.edge_data["node:to:node"]["weight"][5:].tolist() == [[1]] * 6
    assert ds.edge_data["node:to:node"]["feat"][5:].tolist() == [[0, 0]] * 6


@pytest.mark.parametrize("order", ["C", "F"])
def test_arrays_of_a_deflated_npz_inside_a_deflated_zip(tmp_path, order):
    rng = np.random.default_rng(0)
    arrays = {
        "noise": rng.random((300_000, 2)).copy(order),
        "zeros": np.zeros((3_000_000, 1), order=order),
        "cube": rng.integers(0, 9, (1000, 3, 4)).copy(order),
    }
    content = io.BytesIO()
    np.savez(content, **arrays) if order == "C" else np.savez_compressed(content, **arrays)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        file.writestr("raw/data.npz", content.getvalue())
    members = open_tree(tmp_path / "a.zip", ())["raw/data.npz"].members(silent)
    for name in reversed(arrays):
        chunks = NpyTable(members[f"{name}.npy"]).chunks(ChunkOptions(50_000))
        np.testing.assert_array_equal(np.concatenate([c.decode() for c in chunks]), arrays[name])


def test_names_from_the_data_stay_inside_the_output(tmp_path, mag240m, out):
    splits = torch.load(mag240m / "split_dict.pt") | {
        "../../up": np.array([3]),
        "..": np.array([], int),
    }
    torch.save(splits, mag240m / "split_dict.pt")
    ds = graphprep.convert("mag240m", out, raw=mag240m).dataset
    assert ds.splits["../../up"]["paper"]["seeds"].tolist() == [3]
    assert len(list(out.glob("splits/*/paper/seeds.npy"))) == len(ds.splits) == 7


def test_a_recipe_may_keep_float64_and_other_dtypes_are_compared(tmp_path, arxiv, out):
    write_csv(arxiv / "raw/node_time.csv.gz", 1_700_000_000.5 + np.arange(6))
    columns = '[nodes.node.columns]\ntime = { dtype = "float64" }\nyear = { dtype = "float32" }'
    recipe = write_recipe(tmp_path / "toy.toml", top='split = "time"', rest=columns)
    with pytest.warns(graphprep.GraphprepWarning, match="int64 in nodes/node/year, not float32"):
        ds = graphprep.convert(recipe, out, raw=arxiv).dataset
    assert ds.node_data["node"]["time"][1, 0] == 1_700_000_001.5


def test_a_trailing_comma_is_not_silent(arxiv, out):
    write_gz(arxiv / "raw/node-feat.csv.gz", "1.5,2,\n" * 6)
    with pytest.warns(graphprep.GraphprepWarning, match="has 6 empty or NaN fields"):
        graphprep.convert(arxiv, out)


@pytest.mark.parametrize(
    ("file", "rows", "words"),
    [
        ("split/time/train", [], "train split is empty"),
        ("raw/node-label", [0, 1, "nan", 0, 1, 2], "1 validation seeds have no label"),
    ],
)
def test_data_that_cannot_train_gets_a_warning(arxiv, out, file, rows, words):
    write_csv(arxiv / f"{file}.csv.gz", rows)
    graphprep.convert(arxiv, out)
    checks = graphprep.validate(out, device="cpu").checks
    assert any(check.status == "warning" and words in check.detail for check in checks)


def test_extra_keys_of_a_split_dict(mag240m, out):
    extras = {"seed": 42, "train_small": np.array([1])}
    torch.save(torch.load(mag240m / "split_dict.pt") | extras, mag240m / "split_dict.pt")
    with pytest.warns(graphprep.GraphprepWarning, match="'seed' is not a list of IDs"):
        assert "train_small" in graphprep.convert(mag240m, out).dataset.splits
        assert graphprep.validate(out, raw=mag240m, device="cpu").ok
