"""`.npz`, `.mat`, TU and DGL's CSV: the values that were written are the values that are stored."""

import shutil
import zipfile

import numpy as np
import pytest
import scipy.io
from scipy import sparse

import graphprep
from graphprep import InputError
from graphprep.runtime.budget import Budget
from tests.tables.helpers import assert_valid, edges_of, originals, write
from tests.tables.remedies import doubts_of, follow, refusal, summary_of

PAIRS = np.array([[0, 1], [0, 2], [1, 2], [3, 0]])
FEAT = np.arange(15, dtype=np.float32).reshape(5, 3) % 4
LABELS = np.array([0, 1, 2, 1, 0])
ADJ = sparse.csr_array((np.ones(4), tuple(PAIRS.T)), (5, 5))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def read(source, out):
    """The dataset and the summary of a conversion that is free of doubts, and valid."""
    summary = summary_of(source, out)
    dataset = graphprep.load(out)
    assert_valid(dataset, source)
    return dataset, summary


def pairs_of(dataset):
    graph = dataset.graph
    ends = np.repeat(np.arange(graph.num_nodes), np.diff(graph.indptr))
    return sorted(map(list, zip(graph.indices.tolist(), ends.tolist(), strict=True)))


def column(dataset, name, type="node"):
    return np.asarray(dataset.node_data[type][name]).tolist()


def seeds(dataset, type="node"):
    return {name: of[type]["seeds"].tolist() for name, of in dataset.splits.items()}


def parts(prefix, matrix):
    return {prefix + part: getattr(matrix, part) for part in ("data", "indices", "indptr", "shape")}


def npz(folder, **arrays):
    np.savez_compressed(folder / "graph.npz", **arrays)
    return folder / "graph.npz"


def mat(folder, **arrays):
    scipy.io.savemat(folder / "graph.mat", arrays, do_compression=True)
    return folder / "graph.mat"


class Tripwire:
    def __reduce__(self):
        return pytest.fail, ("it was unpickled",)


@pytest.mark.parametrize("suffix", ["_", "_matrix."])
def test_gnn_benchmark(tmp_path, out, suffix):
    path = npz(
        tmp_path,
        **parts(f"adj{suffix}", ADJ),
        **parts(f"attr{suffix}", sparse.csr_array(FEAT)),
        labels=LABELS,
        node_names=list("edcba"),
        class_names=["oak", "elm", "ash"],
        attr_names=list("xyz"),
        idx_to_node=np.array(Tripwire()),
    )
    dataset, summary = read(path, out)
    assert pairs_of(dataset) == PAIRS.tolist()
    assert (column(dataset, "feat"), column(dataset, "label")) == (FEAT.tolist(), LABELS.tolist())
    assert dataset.vocabulary("node") == ("oak", "elm", "ash")
    assert originals(dataset) == list("edcba")
    assert "left out: idx_to_node (a pickle" in summary and "left out: attr_names" in summary


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_sparse_parts_in_small_chunks(tmp_path, out, monkeypatch, layout):
    budget = Budget(2, 256, resident_bytes=2**20, sort_bytes=2**20)
    monkeypatch.setattr("graphprep.api.conversion.plan_budget", lambda *_: budget)
    random = np.random.default_rng(3)
    adj, feat = (random.random((40, n)) * (random.random((40, n)) < 0.3) for n in (40, 90))
    adj[5:9] = feat[:4] = feat[30:] = 0
    matrix = sparse.csr_array(adj).asformat(layout)
    names = ("row", "col") if layout == "coo" else ("indices", "indptr")
    arrays = {f"adj_{name}": getattr(matrix, name) for name in (*names, "data", "shape", "format")}
    dataset, _ = read(npz(tmp_path, **arrays, **parts("attr_", sparse.csr_array(feat))), out)
    assert column(dataset, "feat") == feat.tolist()
    expected = [(str(row), str(col), adj[row, col]) for row, col in np.argwhere(adj)]
    assert edges_of(dataset, "weight") == sorted(expected)


def test_heterophilous(tmp_path, out):
    roles = np.array([[0, 0, 1, 2, 2], [2, 1, 0, 0, 2]])
    masks = {f"{name}_masks": roles == at for at, name in enumerate(["train", "val", "test"])}
    path = npz(tmp_path, edges=PAIRS, node_features=FEAT, node_labels=LABELS, **masks)
    dataset, summary = read(path, out)
    assert (dataset.graph.num_nodes, pairs_of(dataset)) == (5, PAIRS.tolist())
    assert seeds(dataset) == {
        "train": [0, 1],
        "valid": [2],
        "test": [3, 4],
        "split1:train": [2, 3],
        "split1:valid": [1],
        "split1:test": [0, 4],
    }
    both = sorted([*PAIRS.tolist(), *PAIRS[:, ::-1].tolist()])
    assert pairs_of(follow(summary, path, out, "--reverse-edges")) == both

    upwards = [*np.sort(PAIRS).tolist(), [4, 4]]
    path = npz(tmp_path, edges=upwards, node_features=FEAT, node_labels=LABELS, **masks)
    assert pairs_of(read(path, out)[0]) == [*both, [4, 4]]


def test_masks_that_list_nodes_and_columns_of_edges(tmp_path, out):
    lists = {"train_mask": [4, 0], "valid_mask": [1], "test_mask": [2, 3]}
    path = npz(tmp_path, edge_index=PAIRS.T, x=FEAT, y=LABELS, edge_time=[7, 8, 9, 6], **lists)
    dataset, _ = read(path, out)
    assert seeds(dataset) == {"train": [4, 0], "valid": [1], "test": [2, 3]}
    assert [edge[2] for edge in edges_of(dataset, "edge_time")] == [7, 8, 9, 6]


def test_val_is_no_split_and_a_matrix_has_no_order(tmp_path, out):
    dataset, _ = read(npz(tmp_path, row=PAIRS[:, 0], col=PAIRS[:, 1], val=[1] * 4, y=LABELS), out)
    assert (pairs_of(dataset), seeds(dataset)) == (PAIRS.tolist(), {})
    assert "left out: time" in read(mat(tmp_path, A=ADJ, time=[7, 8, 9, 6]), out)[1]


def test_masks_of_edges_hold_them_out(tmp_path, out):
    held = np.arange(4) == 2
    arrays = {"weights": [0.5, 1.5, 2.5, 3.5], "train_mask": ~held, "test_mask": held}
    dataset, _ = read(npz(tmp_path, src=PAIRS[:, 0], dst=PAIRS[:, 1], num_nodes=6, **arrays), out)
    assert edges_of(dataset, "weight") == [("0", "1", 0.5), ("0", "2", 1.5), ("3", "0", 3.5)]
    test = dataset.splits["test"]["node:to:node"]
    assert (test["edge"].tolist(), test["weight"].tolist()) == ([[1, 2]], [2.5])
    assert dataset.graph.num_nodes == 6


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"x": FEAT, "y": np.array([Tripwire()] * 5)}, "y cannot be read"),
        ({"x": FEAT, "test_edges": PAIRS[:2]}, "test_edges looks like a split"),
        ({"x": FEAT, "val_edges": PAIRS}, "val_edges looks like a split"),
        ({"y": [1.0, 5000.0, 2, 2, 2]}, "read as a regression"),
    ],
)
def test_doubts_about_arrays(tmp_path, out, arrays, words):
    (message,) = doubts_of(npz(tmp_path, edges=PAIRS, **arrays), out)
    assert words in message


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"x": FEAT, "y": LABELS}, "none of its arrays holds the edges"),
        ({"edges": PAIRS + 7, "x": np.ones((5, 11))}, "out of range"),
        ({"edges": PAIRS * 10**9, "note": "ids"}, "not the positions"),
        ({"edges": PAIRS, "x": FEAT, "y": LABELS[:4]}, "has 5 rows, for 4 nodes"),
        (parts("adj_", ADJ) | {"adj_indptr": [0, 3, 2, 3, 4, 4]}, "offsets must ascend"),
    ],
)
def test_arrays_that_are_no_graph(tmp_path, out, arrays, words):
    assert words in refusal(npz(tmp_path, **arrays), out)


def test_one_array_and_a_saved_matrix_stay_tables(tmp_path, out):
    sparse.save_npz(tmp_path / "matrix.npz", ADJ)
    for path in (tmp_path / "matrix.npz", npz(tmp_path, edges=PAIRS)):
        dataset = graphprep.convert(path, out, force=True).dataset
        assert (dataset.manifest.recipe["layout"], pairs_of(dataset)) == ("tables", PAIRS.tolist())


def test_mat_network_and_group(tmp_path, out):
    group = np.array([[1, 0, 0], [1, 1, 0], [0, 0, 1], [0, 1, 1], [1, 0, 0]])
    dataset, _ = read(mat(tmp_path, network=ADJ, group=sparse.csc_array(group * 1.0)), out)
    assert (pairs_of(dataset), column(dataset, "label")) == (PAIRS.tolist(), group.tolist())
    assert (dataset.manifest.task.kind, dataset.manifest.task.num_tasks) == ("binary", 3)


@pytest.mark.parametrize(
    "arrays",
    [
        {"Network": ADJ, "Attributes": sparse.csc_array(FEAT), "Label": LABELS[:, None] + 1.0},
        {"A": ADJ.toarray(), "features": FEAT.T, "label": np.eye(3)[LABELS]},
        {"edge_index": PAIRS.T, "node_feat": FEAT, "label": LABELS},
        {"Problem": {"name": "x", "A": ADJ, "Zeros": ADJ.T, "aux": {"X": FEAT, "gnd": LABELS}}},
    ],
)
def test_mat_spellings(tmp_path, out, arrays):
    dataset, _ = read(mat(tmp_path, **arrays), out)
    assert pairs_of(dataset) == PAIRS.tolist()
    assert (column(dataset, "feat"), column(dataset, "label")) == (FEAT.tolist(), LABELS.tolist())
    assert dataset.manifest.task.num_classes == 3


def test_mat_counted_from_one(tmp_path, out):
    names = np.array(["ann", "bo", "cy", "dee", "eve"], object)
    path = mat(tmp_path, edges=PAIRS + 2.0, y=LABELS, idx_train=[1, 2], nodename=names)
    dataset, _ = read(path, out)
    assert (pairs_of(dataset), seeds(dataset)) == ((PAIRS + 1).tolist(), {"train": [0, 1]})
    assert originals(dataset) == list(names)


def test_mat_with_several_relations(tmp_path, out):
    path = mat(tmp_path, homo=ADJ + ADJ.T, net_rur=ADJ, net_rtr=ADJ.T, features=FEAT, label=LABELS)
    dataset, summary = read(path, out)
    expected = [(str(a), str(b), "node:net_rur:node") for a, b in PAIRS]
    expected += [(str(b), str(a), "node:net_rtr:node") for a, b in PAIRS]
    assert edges_of(dataset) == sorted(expected)
    assert "left out: homo" in summary


def test_a_matrix_of_test_edges_is_no_relation(tmp_path, out):
    (message,) = doubts_of(mat(tmp_path, train=ADJ, test=ADJ.T), out)
    assert "test looks like a split" in message
    assert pairs_of(graphprep.load(out)) == PAIRS.tolist()


def test_mat_that_cannot_be_read(tmp_path, out):
    path = mat(tmp_path, network=ADJ)
    path.write_bytes(path.read_bytes()[:-20])
    assert "not a whole MATLAB file" in refusal(path, out)
    path.write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + bytes(400))
    assert "'-v7'" in refusal(path, out)


def test_a_mat_beyond_the_budget_names_one_that_works(tmp_path, out):
    path = mat(tmp_path, network=ADJ, padding=np.zeros((7, 7 * 2**20), np.uint8))
    message = refusal(path, out, "--memory", "512MiB")
    assert pairs_of(follow(message, path, out, "--memory")) == PAIRS.tolist()


def tu_set(folder, order=range(6), **changes):
    def lines(rows, order=None):
        return "".join(f"{rows[at]}\n" for at in order or range(len(rows)))

    files = {
        "A": lines(["2, 1", "1, 2", "3, 2", "2, 3", "6, 5", "5, 6"], order),
        "edge_labels": lines([0, 0, 1, 1, 2, 2], order),
        "edge_attributes": lines([0.5, 1.5, 2.5, 3.5, 4.5, 5.5], order),
        "graph_indicator": lines([1, 1, 1, 2, 3, 3, 3]),
        "graph_labels": lines([1, -1, 1]),
        "graph_attributes": lines([0.25, 0.5, 0.75]),
        "node_labels": lines([0, 1, 0, 2, 1, 1, 0]),
        "node_attributes": lines([f"{n}.5, {n}.25" for n in range(7)]),
    }
    texts = {f"SET_{name}_txt": text for name, text in (files | changes).items() if text}
    return write(folder, **texts, README_txt="Beads.")


@pytest.mark.parametrize("form", ["folder", "pyg", "zip", "edge file", "shuffled"])
def test_tu(tmp_path, out, form):
    source = tmp_path / "SET"
    order = [4, 0, 1, 5, 2, 3] if form == "shuffled" else range(6)
    edge_file = tu_set(source / "raw" if form == "pyg" else source, order)
    if form == "zip":
        source = shutil.make_archive(str(source), "zip", tmp_path, "SET")
    dataset, summary = read(edge_file if form == "edge file" else source, out)
    assert dataset.graph_data["node_offset"].tolist() == [0, 3, 4, 7]
    assert edges_of(dataset, "edge_labels", "feat") == [
        *[("0", "1", [0], [1.5]), ("1", "0", [0], [0.5]), ("1", "2", [1], [3.5])],
        *[("2", "1", [1], [2.5]), ("4", "5", [2], [5.5]), ("5", "4", [2], [4.5])],
    ]
    assert dataset.graph_data["label"].ravel().tolist() == [1, 0, 1]
    assert dataset.graph_data["graph_attributes"].ravel().tolist() == [0.25, 0.5, 0.75]
    assert column(dataset, "feat") == [[n + 0.5, n + 0.25] for n in range(7)]
    assert np.ravel(column(dataset, "node_labels")).tolist() == [0, 1, 0, 2, 1, 1, 0]
    assert "left out: README.txt" in summary


def test_tu_for_regression(tmp_path, out):
    dataset, _ = read(tu_set(tmp_path / "SET", graph_labels=None).parent, out)
    assert dataset.manifest.task.kind == "regression"
    assert dataset.graph_data["label"].ravel().tolist() == [0.25, 0.5, 0.75]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"A": "1, 2\n3, 4\n"}, "joins the graphs 1 and 2"),
        ({"A": "0, 1\n"}, "node 0 is not between 1 and 7"),
        ({"graph_indicator": "1\n2\n1\n"}, "must come together"),
        ({"graph_labels": "1\n2\n"}, "it has 2 rows"),
        ({"node_labels": "1\n"}, "it has 1 rows"),
    ],
)
def test_tu_that_contradicts_itself(tmp_path, out, changes, words):
    assert words in refusal(tu_set(tmp_path / "SET", **changes).parent, out)


META = "dataset_name: toy\nnode_data: [{file_name: n.csv}]\nedge_data: [{file_name: e.csv}]\n"
SET_META = META + "graph_data: {file_name: g.csv}\n"


def dgl(folder, meta=META, **files):
    return write(folder / "toy", meta_yaml=meta, **files).parent


def test_dgl_one_graph(tmp_path, out):
    nodes = (
        ",node_id,label,train_mask,val_mask,test_mask,feat,nothing,name\n"
        '0,30,1,True,False,False,"0.5,1.5",,oak\n1,4,0,False,True,False,"[2.5, 3.5]",,elm\n'
        '2,100,1,False,False,True,"4,5",,ash\n'
    )
    folder = dgl(tmp_path, n_csv=nodes, e_csv="src_id,dst_id,weight\n30,4,0.5\n100,30,1.5\n")
    dataset, summary = read(folder, out)
    assert edges_of(dataset, "weight") == [("100", "30", 1.5), ("30", "4", 0.5)]
    assert column(dataset, "feat") == [[2.5, 3.5], [0.5, 1.5], [4, 5]]
    assert (column(dataset, "label"), originals(dataset)) == ([0, 1, 1], ["4", "30", "100"])
    assert list(dataset.node_data["node"]["name"]) == ["elm", "oak", "ash"]
    assert seeds(dataset) == {"train": [1], "valid": [0], "test": [2]}
    assert "left out: nothing (it is empty)" in summary


def test_dgl_many_graphs(tmp_path, out):
    folder = dgl(
        tmp_path,
        SET_META,
        g_csv="graph_id,label,train_mask\n7,1,1\n3,0,0\n",
        n_csv="graph_id,node_id,size\n3,0,20\n7,0,10\n7,2,12\n7,1,11\n3,1,21\n",
        e_csv="graph_id,src_id,dst_id,w\n3,1,0,9\n7,0,1,8\n7,1,2,7\n",
    )
    dataset, _ = read(shutil.make_archive(str(folder), "zip", tmp_path, "toy"), out)
    assert edges_of(dataset, "w") == [("0", "1", 8), ("1", "2", 7), ("4", "3", 9)]
    assert column(dataset, "size") == [10, 11, 12, 20, 21]
    stored = {name: values.tolist() for name, values in dataset.graph_data.items()}
    assert stored["node_offset"] == [0, 3, 5]
    assert (stored["label"], stored["graph_id"]) == ([1, 0], [7, 3])
    assert seeds(dataset, "_graphs") == {"train": [0]}


TYPED = """separator: "|"
node_data:
- {file_name: u.csv, ntype: user}
- {file_name: ./i.csv, ntype: item, node_id_field: sku}
edge_data:
- {file_name: e.csv, etype: [user, buys, item]}
- {file_name: r.csv, etype: [item, sold_to, user]}
"""


def typed(folder, sold):
    bought = "src_id|dst_id|label|train_mask|test_mask\n0|a|5|1|0\n1|a|4|1|1\n1|b|3|0|0\n"
    files = {"u_csv": "node_id\n0\n1\n", "i_csv": "sku\nb\na\n", "e_csv": bought}
    return dgl(folder, TYPED, **files, r_csv=f"src_id|dst_id\n{sold}\n")


def test_dgl_masks_of_edges_hold_them_out(tmp_path, out):
    dataset, _ = read(typed(tmp_path, "a|0"), out)
    buys, sold = "user:buys:item", "item:sold_to:user"
    assert edges_of(dataset) == [("0", "a", buys), ("1", "b", buys), ("a", "0", sold)]
    assert dataset.splits["train"][buys]["edge"].tolist() == [[0, 0]]
    test = dataset.splits["test"][buys]
    assert (test["edge"].tolist(), test["label"].tolist()) == ([[1, 0]], [4])


def test_dgl_masks_that_leak(tmp_path, out):
    (message,) = doubts_of(typed(tmp_path, "a|1"), out)
    assert "item:sold_to:user still joins the ends of 1 held-out edge" in message
    edges = "src_id,dst_id,test_mask\n0,1,True\n1,0,False\n"
    (message,) = doubts_of(dgl(tmp_path / "b", n_csv="node_id\n0\n1\n", e_csv=edges), out)
    assert "leak" in message


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"e_csv": "src_id,dst_id\n0,5\n"}, "the dst_id 5 is not listed"),
        ({"e_csv": "src_id,dst_id\n0,1\n0,x\n"}, "the dst_id x is not listed"),
        ({"e_csv": "src_id,dst_id\n0,\n"}, "dst_id is empty"),
        ({"e_csv": "a,b\n0,1\n"}, "no column 'src_id'"),
        ({"n_csv": "node_id\n0\n1\n0\n"}, "listed twice"),
        ({"n_csv": 'node_id,x\n0,"1,2"\n1,"3"\n'}, "differ in length"),
        ({"n_csv": "graph_id,node_id\n0,0\n1,1\n"}, "has no graph_data"),
        ({"meta": META.replace("n.csv", "../n.csv")}, "outside"),
    ],
)
def test_dgl_that_contradicts_itself(tmp_path, out, files, words):
    sound = {"n_csv": "node_id\n0\n1\n", "e_csv": "src_id,dst_id\n0,1\n"}
    assert words in refusal(dgl(tmp_path, **(sound | files)), out)


def test_dgl_beyond_the_budget_names_one_that_works(tmp_path, out):
    nodes = "node_id,\n" + "".join(f"{node},{'x' * 2**17}\n" for node in range(40))
    folder = dgl(tmp_path, n_csv=nodes, e_csv="src_id,dst_id\n0,1\n")
    message = refusal(folder, out, "--memory", "512MiB")
    assert pairs_of(follow(message, folder, out, "--memory")) == [[0, 1]]


def test_a_stray_checkpoint_is_no_part_of_an_ogb_folder(tmp_path, out):
    graphprep.synth("ogbn-arxiv", tmp_path / "arxiv.zip", scale=0.001, feature_width=2)
    with zipfile.ZipFile(tmp_path / "arxiv.zip") as archive:
        archive.extractall(tmp_path)
    (tmp_path / "arxiv" / "model.pt").write_bytes(b"PK\x03\x04 cut short")
    with pytest.warns(graphprep.GraphprepWarning, match="synthetic data differs"):
        dataset = graphprep.convert("ogbn-arxiv", out, raw=tmp_path / "arxiv").dataset
    assert_valid(dataset, tmp_path / "arxiv.zip")


def test_a_zipped_dataset_says_so(tmp_path, out):
    graphprep.convert(npz(tmp_path, edges=PAIRS, x=FEAT), out)
    archive = shutil.make_archive(str(tmp_path / "shared"), "zip", tmp_path, "out")
    assert "zipped graphprep dataset" in refusal(archive, tmp_path / "again")
    for command in (graphprep.load, graphprep.validate):
        with pytest.raises(InputError, match="zipped graphprep dataset"):
            command(archive)
