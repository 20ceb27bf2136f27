"""Every plain graph in the shared data, against its README's counts and against pandas or scipy."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io

import graphprep
from tests.expected_warnings import may_warn
from tests.raw_data import real
from tests.tables.helpers import assert_valid, by_id, convert, edges_of, originals

RECIPES = Path(__file__).parents[2] / "examples" / "recipes"


def read(path, **options):
    return pd.read_csv(path, dtype=str, keep_default_na=False, **options)


def counts_of(dataset):
    """Nodes, rows, self loops and distinct unordered pairs."""
    matrix = dataset.to_scipy()
    pairs = scipy.sparse.triu(matrix + matrix.T, 1).nnz
    return dataset.num_nodes(), dataset.graph.num_edges, int(matrix.trace()), pairs


BARE = {"header": None, "sep": r"\s+", "comment": "#"}


@pytest.mark.parametrize(
    ("folder", "edges", "nodes", "reading", "counts"),
    [
        ("cora", "cora.cites", "cora.content.gz", BARE, (2708, 5429, 0, 5278)),
        ("citeseer", "citeseer.cites", None, BARE, (3327, 4732, 124, 4552)),
        ("ca_grqc", "ca-GrQc.txt", None, BARE, (5242, 28980, 12, 14484)),
        ("ca_hepph", "CA-HepPh.txt", None, BARE, (12008, 237010, 32, 118489)),
        (
            "email_eu_core", "email-Eu-core.txt", "email-Eu-core-department-labels.txt", BARE,
            (1005, 25571, 642, 16064),
        ),
        (
            "wikipedia_squirrel", "squirrel_edges.csv", "squirrel_target.csv", {},
            (5201, 217073, 140, 198353),
        ),
        (
            "ldbc_sample", "person_knows_person_0_0.csv", "person_0_0.csv", {"sep": "|"},
            (903, 6626, 0, 6626),
        ),
    ],
)  # fmt: skip
def test_edge_lists(out, folder, edges, nodes, reading, counts):
    folder = real(folder)
    dataset = convert(folder / edges, out, nodes=nodes and folder / nodes)
    assert counts_of(dataset) == counts
    assert edges_of(dataset) == sorted(map(tuple, read(folder / edges, **reading).values[:, :2]))
    assert_valid(dataset, folder / edges)


def test_departments_are_labels_and_ids_keep_their_numbers(out):
    folder = real("email_eu_core")
    labels = folder / "email-Eu-core-department-labels.txt"
    dataset = convert(folder / "email-Eu-core.txt", out, nodes=labels)
    assert dataset.manifest.task.num_classes == 42
    assert list(dataset.node_data["node"]) == ["label"]
    assert np.array_equal(dataset.node_data["node"]["label"], np.loadtxt(labels)[:, 1])


def test_cora_by_its_recipe(out):
    dataset = convert(RECIPES / "cora.toml", out, raw=real("cora"))
    content = read(real("cora") / "cora.content.gz", **BARE)
    feat, words = dataset.node_data["node"]["feat"], dataset.vocabulary("node")
    assert (feat.shape, feat.dtype, feat.sum(), len(words)) == ((2708, 1433), "float32", 49216, 7)
    assert originals(dataset) == content[0].tolist()
    assert np.array_equal(feat, content.values[:, 1:-1].astype(int))
    assert [words[c] for c in dataset.node_data["node"]["label"]] == content[1434].tolist()
    assert ("1033", "35") in edges_of(dataset)
    assert [len(split["node"]["seeds"]) for split in dataset.splits.values()] == [1625, 542, 541]
    assert_valid(dataset, real("cora"))


def test_cora_as_parquet(out):
    folder = real("cora_parquet")
    nodes = folder / "cora_nodes.parquet.gzip"
    dataset = convert(folder / "cora_rels.parquet.gzip", out, nodes=nodes)
    assert counts_of(dataset) == (2708, 5429, 0, 5278)
    expected = pd.read_parquet(nodes)
    assert np.array_equal(dataset.original_ids(), expected["nodeId"])
    assert np.array_equal(dataset.node_data["node"]["features"], np.stack(expected["features"]))
    assert_valid(dataset, folder)


@may_warn("15 nodes that no node table has were added")
@may_warn("feat of node has no value for 15 rows")
def test_citeseer_has_15_dangling_ids(out):
    edges, nodes = real("citeseer") / "citeseer.cites", real("citeseer") / "citeseer.content.gz"
    with pytest.raises(graphprep.InputError, match="15 dangling IDs in 17 rows") as error:
        convert(edges, out, nodes=nodes)
    assert "--dangling drop" in error.value.remedy and "--dangling add" in error.value.remedy
    assert not out.exists()
    with pytest.warns(graphprep.GraphprepWarning, match="17 rows.*dropped"):
        dropped = convert(edges, out, nodes=nodes, dangling="drop")
    assert counts_of(dropped)[:2] == (3312, 4732 - 17)
    stray = error.value.cause.split("'")[1]
    assert stray in read(edges, **BARE).values and stray not in originals(dropped)

    added = convert(edges, out, nodes=nodes, dangling="add")
    assert counts_of(added) == (3327, 4732, 124, 4552)
    feat, label = added.node_data["node"]["feat"], added.node_data["node"]["label"]
    assert (feat.shape, feat.sum(), feat[3312:].sum()) == ((3327, 3703), 105165, 0)
    assert len(added.vocabulary("node")) == 6 and set(label[3312:]) == {-1}
    assert_valid(added, edges)


@pytest.mark.parametrize(
    ("name", "nodes", "edges"),
    [
        ("karate", 34, 156),
        ("jagmesh7", 1138, 7450),
        ("netscience", 1589, 5484),
        ("west0067", 67, 294),
    ],
)
def test_matrix_market(out, name, nodes, edges):
    path = real("matrix_market") / f"{name}.mtx"
    dataset, matrix = convert(path, out), scipy.io.mmread(path)
    assert counts_of(dataset)[:2] == (nodes, edges)
    weighted = name in ("netscience", "west0067")
    columns = (map(str, matrix.row), map(str, matrix.col), *[matrix.data] * weighted)
    assert edges_of(dataset, *["weight"] * weighted) == sorted(zip(*columns, strict=True))
    assert_valid(dataset, path)


@pytest.mark.parametrize(
    ("name", "entities", "relations", "sizes"),
    [("wn18rr", 40943, 11, [86835, 3034, 3134]), ("umls", 135, 46, [5216, 652, 661])],
)
def test_knowledge_graphs(out, name, entities, relations, sizes):
    with pytest.warns(graphprep.GraphprepWarning, match="stated splits leak"):
        dataset = convert(RECIPES / "wn18rr.toml", out, raw=real(name), reverse_edges=True)
    assert (dataset.num_nodes(), len(dataset.edge_types)) == (entities, 2 * relations)
    assert dataset.graph.num_edges == 2 * sizes[0]
    ids = np.array(originals(dataset))
    names = np.array([type.split(":")[1] for type in dataset.edge_types])
    for split, size in zip(("train", "valid", "test"), sizes, strict=True):
        stored = dataset.splits[split]["_triples"]
        triples = np.c_[ids[stored["head"]], names[stored["relation"]], ids[stored["tail"]]]
        assert len(triples) == size
        assert np.array_equal(triples, read(real(name) / f"{split}.txt", **BARE).values)
    assert_valid(dataset, real(name))
    assert "stated splits leak" in dataset.manifest.doubts[0]


def test_air_routes(out):
    dataset = convert(RECIPES / "air-routes.toml", out, raw=real("air_routes"))
    manifest = dataset.manifest
    assert {t.name: t.count for t in (*manifest.node_types, *manifest.edge_types)} == {
        "airport": 3504, "continent": 7, "country": 237, "version": 1,
        "airport:route:airport": 50637, "continent:contains:airport": 3504,
        "country:contains:airport": 3504,
    }  # fmt: skip
    assert (
        "NA" in dataset.node_data["country"]["code"]
        and "NA" in dataset.node_data["continent"]["code"]
    )
    assert "feat" not in dataset.node_data["country"]
    assert by_id(dataset, "feat", "airport")["1"] == [5, 12390, 1026]
    assert by_id(dataset, "position", "airport")["1"] == [33.6366996765137, -84.4281005859375]
    edges = read(real("air_routes") / "air-routes-latest-edges.csv")
    assert [edge[:2] for edge in edges_of(dataset)] == sorted(map(tuple, edges.values[:, 1:3]))
    distances = edges[edges["~label"] == "route"]["dist:int"].astype(int)
    assert np.array_equal(dataset.edge_data["airport:route:airport"]["dist"], distances)
    assert dataset.edge_data["country:contains:airport"] == {}
    assert_valid(dataset, real("air_routes"))
