"""No assembled source keeps a held-out link, or doubles its edges, without a doubt."""

import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from scipy.sparse import coo_array

import graphprep
from graphprep.sources.two_way import is_two_way

CHAIN = np.array([[0, 1], [1, 2], [2, 3], [3, 4]])
BOTH = np.concatenate([CHAIN, CHAIN[:, ::-1]])


@pytest.fixture
def doubts(tmp_path):
    def of(source, **options):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", graphprep.GraphprepWarning)
            dataset = graphprep.convert(source, tmp_path / "out", force=True, **options).dataset
        assert graphprep.validate(dataset.path, raw=source, device="cpu").ok
        return " | ".join(dataset.manifest.doubts)

    return of


def chain(kind, *more, **attributes):
    graph = kind()
    for at, (start, end) in enumerate(CHAIN.tolist()):
        graph.add_edge(start, end, **{name: values[at] for name, values in attributes.items()})
    graph.add_edges_from(more)
    return graph


def matrix(pairs):
    return coo_array((np.ones(len(pairs)), pairs.T), (5, 5))


@pytest.mark.parametrize(("kind", "link"), [(nx.MultiGraph, (0, 1)), (nx.DiGraph, (1, 0))])
def test_a_link_or_its_reverse_that_stays_is_counted(doubts, tmp_path, kind, link):
    graph = chain(kind, (*link, {"split": "test"}), (0, 4, {"split": "test"}), split=["train"] * 4)
    nx.write_graphml(graph, tmp_path / "g.graphml")
    for source in (graph, tmp_path / "g.graphml"):
        assert "joins the ends of 1 held-out edge" in doubts(source)
    nx.set_edge_attributes(graph.subgraph([0, 1]), "test", "split")
    assert not doubts(graph)


@pytest.mark.parametrize("seed", range(3))
def test_the_count_agrees_with_sets(doubts, tmp_path, seed):
    random = np.random.default_rng(seed)
    pairs, held = random.integers(12, size=(60, 2)), random.random(60) < 0.3
    np.savez(tmp_path / "g.npz", edges=pairs, test_mask=held)
    kept = set(map(frozenset, pairs[~held].tolist()))
    count = sum(frozenset(link) in kept for link in pairs[held].tolist())
    assert f"the ends of {count} held-out" in doubts(tmp_path / "g.npz")


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({"split": ["train", "train", "test", "unused"]}, "split looks like a split"),
        ({"part": ["train", "train", "test", "test"]}, "part looks like a split"),
        ({"is_test": [False, False, False, True]}, "is_test looks like a split"),
        ({"train_mask": [True, True, True, False]}, "keeps 1 edge of no split"),
    ],
)
def test_splits_that_hold_nothing_out(doubts, attributes, words):
    assert words in doubts(chain(nx.DiGraph, **attributes))


def test_an_unmarked_edge_whose_reverse_is_for_training(doubts, tmp_path):
    np.savez(tmp_path / "g.npz", edges=BOTH, train_mask=np.arange(8) > 1)
    assert "keeps 2 edges of no split" in doubts(tmp_path / "g.npz")
    assert not doubts(chain(nx.Graph, train_mask=[True] * 4))


def test_ordinary_columns_and_clean_masks_are_no_doubt(doubts):
    columns = {"valid_from": [3, 4, 5, 6], "latest": [0, 1, 0, 1], "by": ["train", "bus"] * 2}
    masks = {"train_mask": [1, 1, 1, 0], "test_mask": [0, 0, 0, 1]}
    assert not doubts(chain(nx.Graph, **columns, **masks))


def test_held_out_arrays(doubts, tmp_path):
    npz, mat, links = tmp_path / "g.npz", tmp_path / "g.mat", np.array([[1, 0], [2, 3], [0, 4]])
    np.savez(npz, edge_index=CHAIN.T, val_edges=links)
    assert "the ends of 2 held-out edges" in doubts(npz)
    savemat(mat, {"net": matrix(CHAIN), "train": matrix(CHAIN), "test": matrix(links)})
    found = doubts(mat)
    assert "the ends of 2 held-out edges" in found and "cannot be read" not in found
    np.savez(npz, edge_index=CHAIN.T, y=np.arange(5) % 2, y_test=np.eye(5, 3))
    assert "y_test looks like held-out labels" in doubts(npz)
    np.savez(npz, edge_index=CHAIN.T, y=np.arange(5) % 2, y_test=np.eye(5, 2))
    assert "y_test looks like" in doubts(npz)


def test_reverses_of_edges_that_have_them(doubts, tmp_path):
    savemat(tmp_path / "g.mat", {"net": matrix(BOTH)})
    nx.write_gml(chain(nx.Graph), tmp_path / "g.gml")
    (tmp_path / "T_graph_indicator.txt").write_text("1\n" * 5)
    np.savetxt(tmp_path / "T_A.txt", BOTH + 1, "%d", ", ")
    for source in (chain(nx.Graph), *(tmp_path / name for name in ("g.mat", "g.gml", "T_A.txt"))):
        assert "leave that option out, or add --dedup" in doubts(source, reverse_edges=True)
        assert not doubts(source, reverse_edges=True, dedup=True)
        assert graphprep.load(tmp_path / "out").manifest.num_edges == len(BOTH)
    assert not doubts(chain(nx.DiGraph), reverse_edges=True)


def test_neither_a_cycle_nor_loops_run_both_ways():
    assert is_two_way([BOTH[:3], BOTH[3:]])
    assert not is_two_way([CHAIN, np.array([[4, 0]])])
    assert not is_two_way([np.array([[1, 1]])])


def test_a_warning_about_a_table_names_no_work_folder(tmp_path):
    table = pd.DataFrame({"a": [5, 6, 7, 8], "b": [6, 7, 5, 5], "is_test": [0, 0, 1, 1]})
    with pytest.warns(graphprep.GraphprepWarning) as caught:
        graphprep.convert(table, tmp_path / "out")
    assert not any(str(tmp_path) in str(warning.message) for warning in caught)
