"""Bad input gets an error that names the file, the place and the cause, and leaves nothing."""

import zipfile

import numpy as np
import pytest
import torch

import graphprep
from tests.expected_warnings import unnamed_split_left_out
from tests.raw_data import (
    ARXIV_EDGES,
    real,
    save_npy,
    write_csv,
    write_gz,
    write_recipe,
    zip_folder,
)

CITES = "processed/paper___cites___paper/edge_index.npy"


def refusal(name, raw, out, **options):
    before = set(out.parent.iterdir())
    with pytest.raises(graphprep.InputError) as caught:
        graphprep.convert(name, out, raw=raw, **options)
    assert set(out.parent.iterdir()) == before
    return str(caught.value)


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    ("file", "rows", "message"),
    [
        ("raw/edge", [*ARXIV_EDGES[:4], (-1, 0)], ", row 5: ID -1 is negative"),
        (
            "raw/edge",
            [(0, 6), *ARXIV_EDGES[1:]],
            ", row 1: ID 6 is out of range: there are 6 nodes",
        ),
        ("raw/edge", [(0, 2**32 + 1), *ARXIV_EDGES[1:]], ", row 1: ID 4294967297 is out of range"),
        ("raw/edge", [(0, 1.5), *ARXIV_EDGES[1:]], ", row 1: expected a 64-bit integer, not 1.5"),
        (
            "raw/edge",
            [("0", ""), *ARXIV_EDGES[1:]],
            ", row 1: expected a 64-bit integer, not an empty",
        ),
        (
            "raw/edge",
            [("src", "dst"), *ARXIV_EDGES[1:]],
            ", line 1: field 1 is not a number: 'src'",
        ),
        ("raw/edge", [(0, 1, 2)] * 5, ", line 1: expected 2 comma-separated fields, not 3"),
        ("raw/edge", ARXIV_EDGES[:4], ": it has 4 rows, but"),
        ("raw/edge", ARXIV_EDGES * 2, ": it has 10 rows, but"),
        ("raw/node-feat", [(1, 2)] * 7, ": it has 7 rows, but"),
        ("raw/node-feat", [(1e39, 2)] * 6, ", row 1: 1e+39 does not fit in float32"),
        ("raw/node-label", [0, 1, 1.5, 0, 1, 2], ", row 3: the class label 1.5 is not"),
        ("raw/node-label", [0, 1, 2, -2, 1, 2], ", row 4: the class label -2 is not"),
        ("raw/node-label", [0, 1, 2, np.inf, 1, 2], ", row 4: the class label inf is not"),
        ("raw/num-node-list", [-6], ", row 1: the count -6 is not between"),
        ("raw/num-node-list", [3, 3], ": it lists 2 graphs"),
        ("raw/num-node-list", [], ": it is empty"),
        ("split/time/test", [5, 2**32], ", row 2: ID 4294967296 is out of range"),
    ],
)
def test_bad_values_in_text(arxiv, out, file, rows, message, zipped):
    write_csv(arxiv / f"{file}.csv.gz", rows)
    raw = zip_folder(arxiv) if zipped else arxiv
    assert f"{raw}/{file}.csv.gz{message}" in refusal("ogbn-arxiv", raw, out)


@pytest.mark.parametrize(
    "file", ["raw/edge", "raw/node-feat", "raw/node_year", "raw/node-label", "split/time/valid"]
)
def test_a_missing_file(arxiv, out, file):
    (arxiv / f"{file}.csv.gz").unlink()
    assert f"{file}.csv.gz: the file is missing" in refusal("ogbn-arxiv", arxiv, out)


def test_the_real_arxiv_fragment_lacks_its_edges(out):
    assert "raw/edge.csv.gz: the file is missing" in refusal("ogbn-arxiv", real("ogbn_arxiv"), out)


@pytest.mark.parametrize("file", ["raw/edge.csv.gz", "split/time/test.csv.gz"])
def test_a_gzip_cut_at_any_byte(arxiv, out, file):
    whole = (arxiv / file).read_bytes()
    for length in range(len(whole)):
        (arxiv / file).write_bytes(whole[:length])
        message = refusal("ogbn-arxiv", arxiv, out)
        assert f"{file}, after" in message and ("truncated" in message or length == 1), length


def test_a_gzip_with_a_bad_crc(arxiv, out):
    content = bytearray((arxiv / "raw/edge.csv.gz").read_bytes())
    content[-6] ^= 1
    (arxiv / "raw/edge.csv.gz").write_bytes(content)
    message = refusal("ogbn-arxiv", arxiv, out)
    assert "edge.csv.gz, after" in message and "CRC check failed" in message


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_damage_in_a_zip_is_blamed_on_the_crc_and_not_on_the_ids_it_garbles(
    mag240m, out, monkeypatch, method
):
    monkeypatch.setattr("graphprep.runtime.budget._MAX_CHUNK", 64)
    save_npy(mag240m / CITES, np.full((2, 200_000), 7))
    archive = mag240m.with_suffix(".zip")
    with zipfile.ZipFile(archive, "w", method, compresslevel=0) as file:
        for path in mag240m.rglob("*"):
            file.write(path, path.relative_to(mag240m))
    seven = (7).to_bytes(8, "little")
    archive.write_bytes(archive.read_bytes().replace(seven * 3, seven * 2 + b"\xff" * 8, 1))
    message = refusal("mag240m", archive, out)
    assert f"{CITES}, after" in message and "CRC check failed" in message


def test_a_truncated_or_foreign_archive(arxiv, out):
    archive = zip_folder(arxiv)
    archive.write_bytes(archive.read_bytes()[:-30])
    assert "not a whole zip archive" in refusal("ogbn-arxiv", archive, out)
    assert "other than deflate" in refusal(
        "ogbn-arxiv", zip_folder(arxiv, method=zipfile.ZIP_BZIP2), out
    )
    assert "no such archive or folder" in refusal("ogbn-arxiv", arxiv / "absent", out)
    assert "holds no OGB dataset" in refusal("ogbn-arxiv", arxiv / "split", out)


@pytest.mark.parametrize(
    ("file", "values", "message"),
    [
        (
            CITES,
            np.array([[0, 1], [2, 2**32 + 2]]),
            ", row 2: ID 4294967298 is out of range: there are 9 paper",
        ),
        (CITES, np.array([[0], [2**63 + 1]], "u8"), ", row 1: expected a 64-bit integer"),
        (CITES, np.zeros((5, 2), int), ": expected edges of shape (2, E), not (5, 2)"),
        (
            "processed/author___writes___paper/edge_index.npy",
            np.array([[3], [3]]),
            ", row 1: ID 3 is out of range: there are 3 author",
        ),
        ("processed/paper/node_year.npy", np.arange(8), ": it has 8 rows, but"),
        ("processed/paper/node_year.npy", np.array([{}] * 9), ": expected an array of numbers"),
        (
            "processed/paper/node_label.npy",
            np.full(9, 3.0),
            ", row 1: the class label 3.0 is not a whole number from 0 to 2",
        ),
    ],
)
def test_bad_arrays(mag240m, out, file, values, message):
    save_npy(mag240m / file, values)
    assert f"{file}{message}" in refusal("mag240m", mag240m, out)


def test_a_headerless_or_short_npy(mag240m, out):
    path = mag240m / "processed/paper/node_feat.npy"
    whole = path.read_bytes()
    path.write_bytes(whole[128:])
    assert "node_feat.npy, byte 0: it has no valid .npy header" in refusal("mag240m", mag240m, out)
    path.write_bytes(whole[:-2])
    assert "has 180 bytes, but its header implies 182" in refusal("mag240m", mag240m, out)


def test_a_missing_relation_or_split(mag240m, out):
    torch.save({"train": np.array([0])}, mag240m / "split_dict.pt")
    assert "split_dict.pt: the split 'valid' is missing" in refusal("mag240m", mag240m, out)
    (mag240m / CITES).unlink()
    assert f"{CITES}: the file is missing" in refusal("mag240m", mag240m, out)


def test_an_id_outside_its_own_graph(tmp_path, out):
    raw = tmp_path / "hiv/raw"
    for name, rows in {
        "num-node-list": [3, 2, 4],
        "num-edge-list": [0, 2, 0],
        "edge": [(0, 1), (1, 2)],
        "edge-feat": [0, 0],
        "node-feat": [0] * 9,
        "graph-label": [0, 1, 0],
    }.items():
        write_csv(raw / f"{name}.csv.gz", rows)
    for name in ("train", "valid", "test"):
        write_gz(raw.parent / f"split/scaffold/{name}.csv.gz", "")
    message = refusal("ogbg-molhiv", raw.parent, out)
    assert "edge.csv.gz, row 2: ID 2 is out of range: there are 2 nodes in graph 1" in message


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"memory": "511MiB"}, "The least is 512MiB"),
        ({"memory": "lots"}, "not a size"),
        ({"threads": 0}, "at least 1"),
        ({"self_loops": "drop"}, "keep, add or remove"),
    ],
)
def test_bad_options(arxiv, out, options, message):
    assert message in refusal("ogbn-arxiv", arxiv, out, **options)


def test_a_header_is_named_even_though_it_upsets_the_count(arxiv, out):
    write_csv(arxiv / "raw/edge.csv.gz", [("src", "dst"), *ARXIV_EDGES])
    assert "line 1: field 1 is not a number: 'src'" in refusal("ogbn-arxiv", arxiv, out)


def test_a_damaged_name_in_the_zips_directory_cannot_hide_a_column(arxiv, out):
    write_csv(arxiv / "raw/node_extra.csv.gz", range(6))
    archive = zip_folder(arxiv)
    before, _, after = archive.read_bytes().rpartition(b"node_extra")
    archive.write_bytes(before + b"node^extra" + after)
    assert "zip header differs from the directory" in refusal("ogbn-arxiv", archive, out)


def test_a_mask_is_not_taken_for_ids(mag240m, out):
    mask = torch.tensor([1, 0, 1, 0, 0, 0, 0, 0, 0], dtype=torch.uint8)
    torch.save(dict.fromkeys(["train", "valid", "test"], mask), mag240m / "split_dict.pt")
    assert "not a mask" in refusal("mag240m", mag240m, out)


@unnamed_split_left_out
def test_a_binary_task_has_two_classes(tmp_path, arxiv, out):
    recipe = write_recipe(tmp_path / "toy.toml", task='level = "node"\nkind = "binary"')
    assert "row 3: the class label 2 is not" in refusal(recipe, arxiv, out)


def test_the_working_folder_is_not_replaced(arxiv, out, monkeypatch):
    out.mkdir()
    monkeypatch.chdir(out)
    assert "working folder" in refusal("ogbn-arxiv", arxiv, out)
