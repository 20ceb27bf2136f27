"""Remedies that ask for a change to the data: once it is made, the graph is right and undoubted."""

import networkx as nx
import numpy as np
import pytest
import scipy.io
from scipy import sparse

import graphprep
from tests.tables.helpers import edges_of, write

PAIRS = np.array([[0, 1], [1, 2], [2, 3], [3, 4]])
ADJ = sparse.csr_array((np.ones(4), tuple(PAIRS.T)), (5, 5))
CHAIN = [(str(start), str(end)) for start, end in PAIRS.tolist()]
LAST = np.arange(4) == 3
META = "node_data:\n- file_name: nodes.csv\nedge_data:\n- file_name: edges.csv\n"


@pytest.fixture
def mend(tmp_path):
    """`before` and `after` make the source, perhaps in one place. The result is the mended one."""

    def mended(before, remedy, after):
        with pytest.raises(graphprep.InputError) as raised:
            graphprep.convert(before(), tmp_path / "out", strict=True)
        assert remedy in f"{raised.value} {raised.value.remedy}"
        return graphprep.convert(after(), tmp_path / "out", strict=True).dataset

    return mended


def npz(folder, **arrays):
    def save():
        np.savez(folder / "graph.npz", **arrays)
        return folder / "graph.npz"

    return save


def mat(folder, **arrays):
    def save():
        scipy.io.savemat(folder / "graph.mat", arrays)
        return folder / "graph.mat"

    return save


@pytest.mark.parametrize(
    ("before", "remedy", "after"),
    [
        ({"a": np.ones(3), "b": np.ones(7)}, "as `edge_index`", {"edge_index": PAIRS.T}),
        ({"m": ADJ.toarray(), "x": np.ones((5, 3))}, "save it as `adj`", {"adj": ADJ.toarray()}),
        ({"edges": PAIRS, "y": [0, 10**7, 0, 0, 0]}, "from 0 if", {"y": [0, 1, 0, 0, 0]}),
        ({"edges": PAIRS, "y": [1, -1, 1, 1, 1]}, "count from 0", {"y": [1, 0, 1, 1, 1]}),
        ({"edges": PAIRS, "y": [0.0, 1, 2, 1, 0]}, "must be integers", {"y": [0, 1, 2, 1, 0]}),
        ({"edges": PAIRS, "y": np.array([{}] * 5)}, "plain arrays", {"y": [0, 1, 2, 1, 0]}),
        (
            {"edges": PAIRS, "y_test": [0, 0, 0, 1, 2]},
            "one array of labels with a test_mask",
            {"y": [0, 1, 0, 1, 2], "test_mask": np.arange(5) > 2},
        ),
    ],
)
def test_arrays_saved_again(mend, tmp_path, before, remedy, after):
    edges = {"edges": PAIRS} if "edges" in before else {"x": np.ones((5, 3))}
    dataset = mend(npz(tmp_path, **before), remedy, npz(tmp_path, **edges, **after))
    assert edges_of(dataset) == CHAIN
    if "y" in after:
        assert dataset.node_data["node"]["label"].ravel().tolist() == after["y"]


@pytest.mark.parametrize("other", [ADJ.T, sparse.eye_array(7)])
def test_one_of_several_matrices_saved_as_adj(mend, tmp_path, other):
    before, after = mat(tmp_path, one=ADJ, two=other), mat(tmp_path, adj=ADJ, two=other)
    assert edges_of(mend(before, "the one to convert as `adj`", after)) == CHAIN


def test_edges_with_any_ids_saved_alone(mend, tmp_path):
    pairs = PAIRS * 10**10

    def alone():
        np.save(tmp_path / "edges.npy", pairs)
        return tmp_path / "edges.npy"

    dataset = mend(npz(tmp_path, edges=pairs, note=[1]), "alone with numpy.save", alone)
    assert edges_of(dataset) == [(str(start), str(end)) for start, end in pairs.tolist()]


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [({"is_test": LAST}, "replace it with train_mask"), ({"train_mask": ~LAST}, "a test_mask")],
)
def test_masks_hold_the_edges_out(mend, flags, remedy):
    def graph(**columns):
        rows = ({name: bool(own[at]) for name, own in columns.items()} for at in range(4))
        return lambda: nx.DiGraph([(*e, row) for e, row in zip(PAIRS.tolist(), rows, strict=True)])

    dataset = mend(graph(**flags), remedy, graph(train_mask=~LAST, test_mask=LAST))
    assert edges_of(dataset) == CHAIN[:3]
    assert dataset.splits["test"]["node:to:node"]["edge"].tolist() == [[3, 4]]


def test_nodes_that_print_alike_numbered(mend):
    graph = nx.DiGraph([(float("nan"), 1), (1, float("nan"))])
    numbered = nx.convert_node_labels_to_integers(graph)
    dataset = mend(lambda: graph, "convert_node_labels_to_integers", lambda: numbered)
    assert edges_of(dataset) == CHAIN[:2]


def test_markup_converted_to_utf8(mend, tmp_path):
    def saved(encoding):
        def save():
            text = 'graph [ directed 1 node [ id 0 label "Zoë" ] edge [ source 0 target 0 ] ]'
            (tmp_path / "g.gml").write_text(text, encoding)
            return tmp_path / "g.gml"

        return save

    dataset = mend(saved("latin1"), "Convert it to UTF-8", saved("utf-8"))
    assert list(dataset.node_data["node"]["name"]) == ["Zoë"]


@pytest.mark.parametrize(
    ("nodes", "edges", "remedy", "more", "expected"),
    [
        ("node_id\n0\n1\n", "u,dst_id\n0,1\n", "Name the column", "  src_id_field: u\n", [0]),
        (
            "graph_id,node_id\n0,0\n0,1\n1,0\n1,1\n",
            "graph_id,src_id,dst_id\n0,0,1\n1,1,0\n",
            "List the graphs in a file",
            "graph_data:\n  file_name: graphs.csv\n",
            [0, 3],
        ),
    ],
)
def test_dgls_metadata_completed(mend, tmp_path, nodes, edges, remedy, more, expected):
    (folder := tmp_path / "set").mkdir()
    write(folder, nodes_csv=nodes, edges_csv=edges, graphs_csv="graph_id\n0\n1\n")

    def described(text):
        return lambda: write(folder, meta_yaml=text).parent

    dataset = mend(described(META), remedy, described(META + more))
    assert dataset.graph.indices.tolist() == expected
