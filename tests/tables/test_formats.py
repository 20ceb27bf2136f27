"""Parquet, arrays, matrices and shards, against the libraries that write them."""

import datetime
import decimal
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.io
import scipy.sparse
from pyarrow import parquet

import graphprep
from graphprep import InputError
from tests.expected_warnings import unlike_published_counts
from tests.raw_data import tiny_arxiv, zip_folder
from tests.tables.helpers import (
    arrays_of,
    assert_valid,
    by_id,
    convert,
    edges_of,
    use_budget,
    write,
)

PAIRS = np.array([(10, 20), (20, 30), (30, 10), (10, 30), (40, 10)])
EXPECTED = sorted((str(a), str(b)) for a, b in PAIRS)


@pytest.mark.parametrize(
    "array",
    [PAIRS, PAIRS.T, PAIRS.T.copy(), np.asfortranarray(PAIRS), PAIRS.astype(">u2"), PAIRS / 1],
    ids=["rows", "view", "edge_index", "fortran", "big-endian", "floats"],
)
def test_arrays(tmp_path, out, array):
    np.save(tmp_path / "e.npy", array)
    np.savez_compressed(tmp_path / "e.npz", edge_index=array)
    for name in ("e.npy", "e.npz"):
        assert edges_of(convert(tmp_path / name, out)) == EXPECTED


def test_an_array_of_two_by_two_is_ambiguous(tmp_path, out):
    np.save(tmp_path / "e.npy", PAIRS[:2] + np.eye(2, dtype=int)[::-1] * [0, 1])
    with pytest.raises(InputError, match="--edges-in rows"):
        convert(tmp_path / "e.npy", out)
    assert edges_of(convert(tmp_path / "e.npy", out, edges_in="rows")) == [
        ("10", "21"),
        ("20", "30"),
    ]
    assert edges_of(convert(tmp_path / "e.npy", out, edges_in="columns")) == [
        ("10", "20"),
        ("21", "30"),
    ]


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (PAIRS + 0.5, "row 1: expected a whole number in column 0, not 10.5"),
        (
            np.where(PAIRS == 30, np.nan, PAIRS),
            "row 2: the ID in column 1 is empty",
        ),
        (PAIRS.astype(np.float32) * 2**20, "too large for its floats"),
        (np.eye(6, 7), "--format dense"),
        (np.arange(4), "need a source and a destination"),
    ],
)
def test_arrays_that_are_no_edges(tmp_path, out, array, message):
    np.save(tmp_path / "e.npy", array)
    with pytest.raises(InputError, match=message):
        convert(tmp_path / "e.npy", out)


def test_features_in_an_array_keep_nodes_without_edges(tmp_path, out):
    features = np.random.default_rng(0).random((41, 3)).astype(np.float16)
    np.save(tmp_path / "e.npy", PAIRS.T)
    np.save(tmp_path / "x.npy", features)
    dataset = convert(tmp_path / "e.npy", out, nodes=tmp_path / "x.npy")
    assert edges_of(dataset) == EXPECTED
    assert dataset.node_data["node"]["feat"].tobytes() == features.tobytes()
    assert_valid(dataset, tmp_path / "e.npy")


def weighted(dataset):
    graph = dataset.graph
    (columns,) = dataset.edge_data.values()
    return scipy.sparse.csc_array(
        (columns["weight"][graph.edge_ids], graph.indices, graph.indptr),
        shape=(graph.num_nodes,) * 2,
    ).toarray()


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "mtx"])
@pytest.mark.parametrize("shape", [(30, 30), (9, 30)])
def test_sparse_matrices(tmp_path, out, monkeypatch, format, shape):
    use_budget(monkeypatch, 2**22, 128)
    dense = scipy.sparse.random_array(shape, density=0.1, rng=0).toarray()
    dense[-1] = dense[:, -1] = dense[0] = 0
    path = tmp_path / ("m.mtx" if format == "mtx" else "m.npz")
    if format == "mtx":
        scipy.io.mmwrite(path, scipy.sparse.coo_array(dense))
    else:
        scipy.sparse.save_npz(path, scipy.sparse.coo_array(dense).asformat(format))
    dataset = convert(path, out)
    square = shape[0] == shape[1]
    assert dataset.edge_types == ["node:to:node" if square else "row:to:column"]
    assert np.allclose(weighted(dataset)[0 if square else 30 :, :30], dense, rtol=1e-15, atol=0)
    assert_valid(dataset, path)


BANNER = "%%MatrixMarket matrix coordinate"


def test_a_skew_symmetric_matrix_is_mirrored_with_its_sign(tmp_path, out):
    path = write(
        tmp_path, m_mtx=f"{BANNER} Integer skew-symmetric\n%\n\n 3  3 2\n2 1  +5\n3\t2 -1\n"
    )
    assert weighted(convert(path, out)).tolist() == [[0, -5, 0], [5, 0, 1], [0, -1, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pattern general\n3 3 2\n1 2\n", "it has 1 entries, but its size line says 2"),
        ("pattern general\n3 3 2\n1 2\n0 1\n", "line 4: the row 0 is not between 1 and 3"),
        ("real general\n3 3 1\n1 2 x\n", "line 3: 'x' is not a valid double"),
        ("complex general\n3 3 1\n1 2 1 1\n", "not complex"),
        ("real symmetric\n3 4 1\n1 2 1\n", "cannot have the shape"),
        ("real general\n", "expected the numbers of rows"),
        (f"pattern general\n{10**15} {10**15} 1\n1 2\n", "exceed the limit"),
    ],
)
def test_bad_matrix_market_files(tmp_path, out, text, message):
    with pytest.raises(InputError, match=message):
        convert(write(tmp_path, m_mtx=f"{BANNER} {text}"), out)


def test_parquet_columns_of_every_kind(tmp_path, out):
    nodes = {
        "id": pa.array(["b", "a", "c"], pa.large_string()),
        "vector": pa.array([[1, 2], None, [5, 6]], pa.large_list(pa.float32())),
        "fixed": pa.array([[1], [2], [3]], pa.list_(pa.int8(), 1)),
        "label": pa.array(["dog", None, "cat"]).dictionary_encode(),
        "flag": [True, False, True],
        "age": [1, None, 3],
        "hash": pa.array([2**64 - 1, 0, 1], pa.uint64()),
        "born": [datetime.date(1970, 1, day) for day in (1, 2, 3)],
        "price": [decimal.Decimal("1.25")] * 3,
        "note": ["é", None, "NA"],
        "nested": [{"a": 1}] * 3,
    }
    parquet.write_table(pa.table(nodes), tmp_path / "n.parquet", row_group_size=2)
    frame = pd.DataFrame({"src": ["a", "c"], "dst": pd.Categorical(["b", "b"])}, index=[7, 3])
    frame.to_parquet(tmp_path / "e.parquet")
    with pytest.warns(graphprep.GraphprepWarning) as caught:
        dataset = convert(tmp_path / "e.parquet", out, nodes=tmp_path / "n.parquet")
    said = " ".join(str(warning.message) for warning in caught)
    assert "'nested' holds struct" in said and "age of node has 1 missing value" in said
    data = dataset.node_data["node"]
    assert edges_of(dataset) == [("a", "b"), ("c", "b")] and not dataset.edge_data["node:to:node"]
    np.testing.assert_equal(data["vector"], np.float32([[1, 2], [np.nan] * 2, [5, 6]]))
    np.testing.assert_equal(data["age"], np.float32([1, np.nan, 3]))
    assert (data["label"].tolist(), dataset.vocabulary("node")) == ([1, -1, 0], ("cat", "dog"))
    assert {
        name: np.asarray(data[name]).tolist()
        for name in ("fixed", "flag", "hash", "born", "price", "note")
    } == {
        "fixed": [[1], [2], [3]],
        "flag": [True, False, True],
        "hash": [2**64 - 1, 0, 1],
        "born": [0, 1, 2],
        "price": [1.25] * 3,
        "note": ["é", "", "NA"],
    }
    with pytest.warns(graphprep.GraphprepWarning, match="missing values?, stored as NaN"):
        assert_valid(dataset, tmp_path)


def test_a_null_id_and_a_damaged_parquet_file(tmp_path, out):
    path = tmp_path / "e.parquet"
    parquet.write_table(pa.table({"src": [1, None], "dst": [2, 3]}), path)
    with pytest.raises(InputError, match="row 2: the ID in 'src' is empty"):
        convert(path, out)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="damaged"):
        convert(path, out)


def test_shards_are_one_table(tmp_path, out):
    whole = convert(write(tmp_path, e_csv="src,dst,w\na,b,1\nb,c,2\nd,a,3\nc,e,4\n"), out)
    expected, shards = arrays_of(whole), tmp_path / "sh[a]rds"
    write(
        shards,
        part0_csv="",
        part1_csv="src,dst,w\na,b,1",
        part2_csv="W,DST,SRC\n2,c,b\n",
        part3_csv="src,dst,w\n",
        part10_csv="d,a,3\nc,e,4\n",
        README_md="notes",
        _SUCCESS_x="",
    )
    files = [shards / f"part{n}.csv" for n in (0, 1, 2, 3, 10)]
    for source in (files, shards / "part*.csv", shards):
        dataset = convert(source, shards / "out")
        assert arrays_of(dataset) == expected
        assert_valid(dataset, shards)
    write(shards, part4_csv="src,dst,age\n1,2,3\n")
    with pytest.raises(InputError, match=r"part4\.csv: it has no column 'w'"):
        convert(shards, out)


def test_parquet_shards_may_differ_in_width_of_type(tmp_path, out):
    (folder := tmp_path / "edges.parquet").mkdir()
    for name, type, rows in (("a", pa.int64(), 0), ("b", pa.int32(), 2), ("c", pa.string(), 3)):
        ends = [pa.array(column).cast(type) for column in PAIRS[rows // 3 * 2 :][:rows].T]
        parquet.write_table(pa.table(ends, ["src", "dst"]), folder / f"part-{name}.parquet")
    assert edges_of(convert(folder, out)) == EXPECTED


def test_lists_in_text(tmp_path, out):
    nodes = 'id,x,y\na,"[1, 2.5]",1;2;3\nb,"[3,4e0]",4;5;6\n'
    edges = write(tmp_path, e_csv="src,dst\na,b\n", n_csv=nodes)
    dataset = convert(edges, out, nodes=tmp_path / "n.csv")
    assert by_id(dataset, "x") == {"a": [1, 2.5], "b": [3, 4]}
    assert by_id(dataset, "y") == {"a": [1, 2, 3], "b": [4, 5, 6]}


def test_other_formats_are_named(tmp_path, out):
    with pytest.raises(InputError, match="it is JSON"):
        convert(write(tmp_path, g_json='{"a": [1], "b": [2]}\n'), out)
    with pytest.raises(InputError, match="no such file"):
        convert("missing.csv", out)
    with pytest.raises(InputError, match="no such file"):
        convert(tmp_path / "part-*.csv", out)


def test_parquet_strings_stay_text_and_uuids_are_ids(tmp_path, out):
    ids = [uuid.UUID(int=n) for n in (1, 2)]
    ends = pa.array([id.bytes for id in ids], pa.uuid())
    parquet.write_table(
        pa.table({"src": ends, "dst": ends.take([1, 0]), "v": ["1.10", "1.1"]}), tmp_path / "e"
    )
    first, second = map(str, ids)
    assert edges_of(convert(tmp_path / "e", out), "v") == [
        (first, second, "1.10"),
        (second, first, "1.1"),
    ]


@unlike_published_counts
def test_ogbs_folders_and_archives_are_not_taken_for_tables(tmp_path, out):
    nested = tiny_arxiv(tmp_path / "ogbn_arxiv" / "a" / "b")
    archive = zip_folder(tiny_arxiv(tmp_path / "x")).rename(tmp_path / "arxiv")
    for source in (nested.parents[1], archive):
        assert convert(source, out).manifest.name == "ogbn-arxiv"
