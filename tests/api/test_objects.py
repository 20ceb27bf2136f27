"""Tables, arrays and networkx graphs in memory, as sources."""

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

import graphprep
from tests.tables.helpers import assert_valid, by_id, convert, edges_of

CHAIN = [("0", "1"), ("1", "2"), ("2", "3")]
ENDS = {"src": [0, 1, 2], "dst": [1, 2, 3]}
PAIRS = np.array([[0, 1], [1, 2], [2, 3]])
MAKERS = {
    "arrow": lambda: pa.table(ENDS),
    "stream": lambda: pa.table(ENDS).to_reader(1),
    "categories": lambda: pa.table(
        {
            end: pa.DictionaryArray.from_arrays(ids, pa.array("0123", pa.string_view()))
            for end, ids in ENDS.items()
        }
    ),
    "pandas": lambda: pd.DataFrame(ENDS, index=[7, 5, 9]),
    "unnamed columns": lambda: pd.DataFrame(PAIRS),
    "ends in the index": lambda: pd.DataFrame(ENDS).set_index(["src", "dst"]),
    "array": lambda: PAIRS,
    "edge index": lambda: PAIRS.T,
    "text array": lambda: PAIRS.astype(str),
    "matrix": lambda: sparse.lil_array(np.eye(4, k=1)),
    "networkx": lambda: nx.DiGraph([(2, 3), (0, 1), (1, 2)]),
}


@pytest.mark.parametrize("kind", MAKERS)
def test_each_kind_of_object_gives_the_same_graph(tmp_path, kind):
    dataset = convert(MAKERS[kind](), tmp_path / "out", strict=True)
    assert edges_of(dataset) == CHAIN
    assert_valid(dataset, MAKERS[kind]())
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize("edges_in_file", [False, True])
def test_nodes_in_memory_leave_no_path_in_the_manifest(tmp_path, edges_in_file):
    edges = pd.DataFrame({"src": ["a", "b"], "dst": ["b", "c"]})
    if edges_in_file:
        edges.to_csv(tmp_path / "e.csv", index=False)
        edges = tmp_path / "e.csv"
    nodes = pd.DataFrame({"age": [3, 1, 2, 9]}, index=list("cabz"))
    first = convert(edges, tmp_path / "one", nodes=nodes)
    second = convert(edges, tmp_path / "two", nodes=nodes, scratch=tmp_path / "elsewhere")
    assert by_id(first, "age") == {"c": 3, "a": 1, "b": 2, "z": 9}
    assert len({(d.path / "manifest.json").read_text() for d in (first, second)}) == 1
    assert graphprep.validate(first.path, raw=edges, nodes=nodes, device="cpu").ok
    assert not graphprep.validate(first.path, raw=edges, nodes=nodes + 1, device="cpu").ok


@pytest.mark.parametrize("make", [np.array, lambda pairs: nx.DiGraph(pairs)])
def test_a_changed_object_is_neither_up_to_date_nor_resumed(tmp_path, monkeypatch, make):
    old, new, out = [(0, 1), (1, 2), (2, 3)], [(0, 1), (1, 3), (2, 3)], tmp_path / "out"
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("graphprep.api.conversion._publish", lambda *_: 1 / 0)
        graphprep.convert(make(old), out)
    with pytest.warns(graphprep.GraphprepWarning, match="starting afresh"):
        assert ("1", "3") in edges_of(graphprep.convert(make(new), out).dataset)
    assert graphprep.convert(make(new), out).up_to_date
    with pytest.raises(graphprep.InputError, match="other data"):
        graphprep.convert(make(old), out)


def test_networkx_attributes_and_ids(tmp_path):
    graph = nx.MultiGraph()
    graph.add_node((0, 0), label="oak", x=[1, 2], split="train", extra={})
    graph.add_node(1, label="elm", x=[3, 4], split="val")
    graph.add_node("alone", label="oak", x=[5, 6])
    graph.add_edges_from([((0, 0), 1, {"weight": 0.5}), ((0, 0), 1), (1, 1, {"weight": 3})])
    with pytest.warns(graphprep.GraphprepWarning, match="left out: the nodes' extra"):
        dataset = convert(graph, tmp_path / "out")
    both = [(*ends, w) for ends in (("(0, 0)", "1"), ("1", "(0, 0)")) for w in (0.5, 1)]
    assert edges_of(dataset, "weight") == [*both, ("1", "1", 3)]
    assert by_id(dataset, "feat") == {"(0, 0)": [1, 2], "1": [3, 4], "alone": [5, 6]}
    assert list(by_id(dataset, "label").values()) == [1, 0, 1]
    assert {s: t["node"]["seeds"].tolist() for s, t in dataset.splits.items()} == {
        "train": [0],
        "valid": [1],
    }


def test_held_out_networkx_edges_are_in_the_graph_in_neither_direction(tmp_path):
    graph = nx.Graph([(0, 1, {"split": "train"}), (1, 2, {"split": "test"})])
    dataset = convert(graph, tmp_path / "out")
    assert edges_of(dataset) == [("0", "1"), ("1", "0")]
    assert dataset.splits["test"]["node:to:node"]["edge"].tolist() == [[1, 2]]


def test_an_estimate_of_an_object_is_that_of_its_file(tmp_path):
    np.save(tmp_path / "graph.npy", PAIRS)
    assert (
        graphprep.estimate(PAIRS).output_bytes
        == graphprep.estimate(tmp_path / "graph.npy").output_bytes
    )


@pytest.mark.parametrize("source", [7, None, ENDS, [(0, 1)], pd.Series([1, 2])])
def test_other_objects_are_refused(tmp_path, source):
    with pytest.raises(graphprep.InputError, match="cannot be"):
        graphprep.convert(source, tmp_path / "out")
