"""Subsets and parts of every kind of parent, against the reference."""

import numpy as np
import pytest

import graphprep
from graphprep.runtime.errors import GraphprepWarning
from tests.expected_warnings import (
    halo_too_thin_for_links,
    negatives_left_out,
    unlike_published_scale,
)
from tests.exporting.trainer_data import Datasets
from tests.raw_data import files_of
from tests.subgraphs.parents import TINY, random_parent, use_budget, with_users_columns
from tests.subgraphs.reference import assert_valid, check_part, check_subset, edges_of

OPTIONS = [
    {},
    {"typed": False, "edge_ids": False},
    {"typed": False, "edge_ids": False, "reverse_edges": True},
    {"edge_ids": False, "reverse_edges": True, "dedup": True, "self_loops": "add"},
    {"reverse_edges": True, "feature_dtype": "int8"},
    {"reverse_edges": True, "self_loops": "add", "feature_dtype": "bfloat16"},
    {"typed": False, "reverse_edges": True, "dedup": True, "self_loops": "remove"},
]


def check_parts(made, parent, halo):
    owners = np.load(made.path / "assignment.npy").tolist()
    for index, path in enumerate(made.parts):
        check_part(graphprep.load(path), parent, owners, index, halo)


def assert_ordinary(piece, folder):
    """It is valid, converts to itself, takes more transforms, exports, and can be cut again."""
    assert_valid(piece.path)
    again = graphprep.convert(piece.path, folder / "again").dataset
    assert again.manifest.fingerprint == piece.manifest.fingerprint
    assert_valid(again.path)
    assert_valid(graphprep.convert(piece.path, folder / "more", self_loops="remove").dataset.path)
    for trainer in ("pyg", "graphbolt"):
        graphprep.export(piece.path, folder / trainer, to=trainer)
    smaller = graphprep.subset(piece.path, folder / "smaller", fraction=0.8)
    check_subset(smaller, piece)
    assert_valid(smaller.path)


@pytest.mark.parametrize("seed", range(len(OPTIONS)))
def test_every_transform_survives_the_cut(tmp_path, out, seed):
    parent = random_parent(tmp_path / "parent", seed, **OPTIONS[seed])
    before = files_of(parent.path)
    piece = graphprep.subset(parent.path, out, fraction=0.7, seed=seed)
    check_subset(piece, parent)
    assert piece.manifest.transforms == parent.manifest.transforms
    assert_ordinary(piece, tmp_path / "of-subset")

    halo = (1, 2, 1, 0, 1, 3, 1)[seed]
    made = graphprep.partition(parent.path, tmp_path / "parts", parts=3, method="random", halo=halo)
    check_parts(made, parent, halo)
    assert_ordinary(graphprep.load(made.parts[1]), tmp_path / "of-part")
    assert files_of(parent.path) == before


@pytest.fixture(scope="module")
def synthetic(tmp_path_factory):
    return Datasets(tmp_path_factory.mktemp("synthetic"))


@pytest.mark.parametrize(
    "name",
    [
        "proteins",
        pytest.param("collab", marks=halo_too_thin_for_links),
        pytest.param("ddi", marks=halo_too_thin_for_links),
        pytest.param("citation2", marks=[halo_too_thin_for_links, negatives_left_out]),
        pytest.param("biokg", marks=[halo_too_thin_for_links, negatives_left_out]),
    ],
)
def test_every_kind_of_task_is_cut(synthetic, tmp_path, out, name):
    parent = synthetic[name]
    piece = graphprep.subset(parent.path, out, fraction=0.6)
    check_subset(piece, parent)
    assert_valid(out)
    made = graphprep.partition(parent.path, tmp_path / "parts", parts=2, method="random")
    check_parts(made, parent, 1)
    assert_valid(made.parts[0])


@pytest.mark.parametrize(
    ("name", "scale", "options"),
    [
        ("mag240m", 2e-6, {"derive_features": True, "feature_dtype": "int8"}),
        pytest.param("wikikg90mv2", 1e-6, {"feature_dtype": "int8"}, marks=halo_too_thin_for_links),
    ],
)
@unlike_published_scale
def test_derived_and_relation_features_stay_the_parents(tmp_path, out, name, scale, options):
    raw = graphprep.synth(name, tmp_path / "raw.zip", scale=scale, feature_width=4).path
    parent = graphprep.convert(name, tmp_path / "p", raw=raw, reverse_edges=True, **options).dataset
    piece = graphprep.subset(parent.path, out, fraction=0.5)
    check_subset(piece, parent)
    assert_valid(out)
    made = graphprep.partition(parent.path, tmp_path / "parts", parts=2, method="random")
    check_parts(made, parent, 1)
    assert_valid(made.parts[0])
    for column, rows in parent.graph_data.items():
        assert np.array_equal(piece.graph_data[column], rows)
        assert np.array_equal(graphprep.load(made.parts[0]).graph_data[column], [*rows, *rows])


def test_negatives_of_single_links_are_left_out_with_a_warning(synthetic, out):
    parent = synthetic["citation2"]
    with pytest.warns(GraphprepWarning, match="left out: .*valid/node:to:node/target_node_neg"):
        piece = graphprep.subset(parent.path, out, split="valid", hops=0)
    valid = piece.splits["valid"]["node:to:node"]
    assert list(valid) == ["source_node", "target_node"]
    assert len(valid["source_node"]) == len(parent.splits["valid"]["node:to:node"]["source_node"])


@negatives_left_out
def test_a_knowledge_graph_keeps_chosen_relations_with_their_twins(synthetic, out):
    parent = synthetic["biokg"]
    relation = max(parent.manifest.edge_types[:51], key=lambda entry: entry.count).name
    piece = graphprep.subset(parent.path, out, edge_types=relation)
    twin = parent.edge_types[parent.edge_types.index(relation) + 51]
    assert piece.manifest.parent.edge_types == (relation, twin)
    check_subset(piece, parent, types=(relation, twin))
    assert_valid(out)


@pytest.mark.parametrize("halo", [0, 2])
def test_bytes_depend_on_neither_budget_nor_threads(tmp_path, monkeypatch, halo):
    parent = with_users_columns(random_parent(tmp_path / "parent", halo, reverse_edges=True))

    def cut(folder):
        piece = graphprep.subset(parent.path, folder / "s", split="valid", fanouts=[2, 1])
        made = graphprep.partition(parent.path, folder / "p", parts=7, method="random", halo=halo)
        return piece, made

    cut(tmp_path / "roomy")
    use_budget(monkeypatch, TINY)
    monkeypatch.setattr("graphprep.subgraphs.cutting._MOST_AT_ONCE", 4)
    piece, made = cut(tmp_path / "tiny")
    assert files_of(tmp_path / "tiny") == files_of(tmp_path / "roomy")
    check_subset(piece, parent)
    check_parts(made, parent, halo)


def test_a_wide_parent_gives_narrow_pieces(tmp_path, out, monkeypatch):
    monkeypatch.setattr("graphprep.runtime.dtypes.INT32_MAX", 60)
    parent = random_parent(tmp_path / "parent", 0, typed=False, dedup=True)
    piece = graphprep.subset(parent.path, out, fraction=0.4)
    assert (parent.graph.indices.dtype, piece.graph.indices.dtype) == (np.int64, np.int32)
    assert piece.node_data["node"]["_parent_id"].dtype == np.int64
    check_subset(piece, parent)
    assert_valid(out)


def test_a_single_node_without_edges_is_a_dataset(tmp_path, out):
    parent = random_parent(tmp_path / "parent", 0, reverse_edges=True)
    piece = graphprep.subset(parent.path, out, seeds=[1], seed_type="venue")
    assert (piece.num_nodes(), piece.graph.num_edges) == (1, 0)
    assert_ordinary(piece, tmp_path)


def test_a_part_gets_its_reverse_edges_back_from_convert(tmp_path, out):
    parent = random_parent(tmp_path / "parent", 0, typed=False, reverse_edges=True)
    made = graphprep.partition(parent.path, out, parts=3, method="random")
    mirrored = graphprep.convert(made.parts[0], tmp_path / "mirrored", reverse_edges=True).dataset
    assert mirrored.graph.num_edges == 2 * made.report.parts[0].stored_edges
    assert_valid(mirrored.path)


def test_blocks_of_owned_seeds_equal_the_parents(tmp_path, out):
    parent = random_parent(tmp_path / "parent", 3, typed=False, density=3, self_loops="add")
    for path in graphprep.partition(parent.path, out, parts=4, halo=2).parts:
        part = graphprep.load(path)
        ids, seeds = part.node_data["node"]["_parent_id"], part.splits["train"]["node"]["seeds"]
        own = graphprep.sample_blocks(part, seeds, fanouts=[-1, -1])
        whole = graphprep.sample_blocks(parent, ids[seeds], fanouts=[-1, -1])
        for block, expected in zip(own, whole, strict=True):
            assert np.array_equal(ids[block.src_nodes], expected.src_nodes)
            assert np.array_equal(block.indptr, expected.indptr)
            assert np.array_equal(block.indices, expected.indices)


def test_the_report_counts_what_the_parts_hold(tmp_path, out, monkeypatch):
    parent = random_parent(tmp_path / "parent", 1, reverse_edges=True)
    use_budget(monkeypatch, TINY)
    made = graphprep.partition(parent.path, out, parts=3, method="random")
    owners, report, edges = np.load(out / "assignment.npy").tolist(), made.report, edges_of(parent)
    train = (23 + parent.splits["train"]["paper"]["seeds"]).tolist()
    for index, (part, path) in enumerate(zip(report.parts, made.parts, strict=True)):
        owned = [(u, v) for u, v, *_ in edges if owners[v] == index]
        assert part.owned_nodes == owners.count(index)
        assert part.owned_edges == part.stored_edges == len(owned)
        assert part.cut_edges == sum(owners[u] != index for u, _ in owned)
        assert part.halo_nodes == len({u for u, _ in owned if owners[u] != index})
        assert part.train_nodes == sum(owners[node] == index for node in train)
        assert graphprep.load(path).manifest.parent.part.index == index
    assert report.cut_fraction == sum(owners[u] != owners[v] for u, v, *_ in edges) / len(edges)
    assert report.node_balance == max(map(owners.count, range(3))) * 3 / 96
    assert report.halo_overhead == sum(part.halo_nodes for part in report.parts) / 96
