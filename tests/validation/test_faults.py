"""Every kind of damage is caught and named: as it is, and again with the hashes made to fit."""

import shutil
from unittest import mock

import numpy as np
import pytest

import graphprep
from tests.expected_warnings import convert_synthetic
from tests.validation.helpers import INDICES, INDPTR, ROWS, TYPES, Victim

DATASETS = {
    "typed": (
        "mag240m",
        2e-6,
        {"reverse_edges": True, "dedup": True, "self_loops": "add", "edge_ids": True},
    ),
    "plain": ("ogbn-arxiv", 1e-3, {}),
    "no loops": ("ogbn-arxiv", 1e-3, {"self_loops": "remove"}),
    "molecules": ("ogbg-molbace", 0.05, {}),
    "looped molecules": ("ogbg-molbace", 0.05, {"self_loops": "add"}),
}
FEATURES, LABELS = "nodes/node/feat.npy", "nodes/node/label.npy"
TRAIN, VALID = "splits/train/node/seeds.npy", "splits/valid/node/seeds.npy"
FAULTS = {}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    for key, (name, scale, options) in DATASETS.items():
        graphprep.synth(name, folder / f"{key}.zip", scale=scale)
        convert_synthetic(name, folder / key, folder / f"{key}.zip", **options)
    return folder


def fault(dataset, check, words):
    def register(damage):
        FAULTS[damage.__name__] = (dataset, damage, check, words)

    return register


@fault("plain", "raw-columns", "feat.npy: row 3 has")
def flipped_bit(v):
    v[FEATURES].view("u4")[3, 5] ^= 1


@fault("plain", "raw-columns", "feat.npy: row 8 has 0.0")
def zeroed_block(v):
    v[FEATURES][8:16] = 0


@fault("plain", "raw-columns", "feat.npy: row 20 has")
def swapped_feature_rows(v):
    v.swap(FEATURES, 20)


@fault("molecules", "raw-columns", "edges/node:to:node/feat.npy")
def shifted_edge_features(v):
    v["edges/node:to:node/feat.npy"] = np.roll(v["edges/node:to:node/feat.npy"], 1, axis=0)


@fault("plain", "raw-columns", "is float16, and the source float32")
def features_quietly_halved(v):
    v[FEATURES] = v[FEATURES].astype("f2")


@fault("plain", "raw-columns", "label.npy: row 7")
def another_valid_label(v):
    v[LABELS][7] = (v[LABELS][7] + 1) % 40


@fault("typed", "raw-columns", "has -1, and the source has -2")
def hidden_labels_merged_with_missing_ones(v):
    labels = v["nodes/paper/label.npy"]
    labels[labels == -2] = -1


@fault("plain", "sizes", "indices.npy: the size is")
def truncation(v):
    v.edit_bytes(INDICES, lambda content: content[:-4])


@fault("plain", "sizes", "feat.npy: the size is")
def trailing_bytes(v):
    v.edit_bytes(FEATURES, lambda content: content + b"\0")


@fault("plain", "sizes", "seeds.npy: the file is missing")
def missing_file(v):
    (v.folder / TRAIN).unlink()


@fault("plain", "alignment", "begins at byte 128, not 4096")
def misaligned_header(v):
    size = (v.folder / FEATURES).stat().st_size
    np.save(v.folder / FEATURES, np.load(v.folder / FEATURES))
    v.edit_bytes(FEATURES, lambda content: content.ljust(size, b"\0"))


@fault("plain", "alignment", "the header is not that of int32")
def header_of_another_dtype(v):
    v.edit_bytes(INDICES, lambda content: content.replace(b"<i4", b">i4", 1))


@fault("plain", "dtypes", "seeds.npy is int64; it must be int32")
def int64_split_beside_int32_indices(v):
    v[TRAIN] = v[TRAIN].astype("i8")


@fault("typed", "dtypes", "type_per_edge.npy is int64; it must be uint8")
def int64_edge_types(v):
    v[TYPES] = v[TYPES].astype("i8")


@fault("typed", "dtypes", "node_type_offset.npy is int64")
def int64_node_type_offset(v):
    v["graph/node_type_offset.npy"] = v["graph/node_type_offset.npy"].astype("i8")


@fault("plain", "shapes", "the counts imply")
def wrong_node_count(v):
    v.manifest["node_types"][0]["count"] += 1


@fault("plain", "shapes", "feat.npy has 168 rows")
def a_feature_row_short(v):
    v[FEATURES] = v[FEATURES][:-1]


@fault("typed", "shapes", "lists no type_per_edge")
def unlisted_edge_types(v):
    v.manifest["arrays"].remove(v.entry(TYPES))


@fault("plain", "raw-counts", "nodes/node/year is only in the source")
def a_lost_column(v):
    v.manifest["arrays"].remove(v.entry("nodes/node/year.npy"))


@fault("typed", "types", "distinct and sorted")
def type_names_out_of_order(v):
    v.manifest["edge_types"].reverse()


@fault("typed", "edges", "edges, not")
def wrong_count_of_one_type(v):
    v.manifest["edge_types"][0]["count"] += 1
    v.manifest["edge_types"][1]["count"] -= 1


@fault("typed", "offsets", "node_type_offset is")
def wrong_node_type_offset(v):
    v["graph/node_type_offset.npy"][1] += 1


@fault("plain", "offsets", "decreases at entry 11")
def indptr_decreases(v):
    v[INDPTR][10] = 2**30


@fault("plain", "offsets", "starts at -1")
def indptr_starts_below_zero(v):
    v[INDPTR][0] = -1


@fault("plain", "offsets", "ends at")
def indptr_ends_past_the_edges(v):
    v[INDPTR][-1] += 1


@fault("plain", "edges", "has a source out of range")
def index_too_large(v):
    v[INDICES][-1] = len(v[INDPTR]) - 1


@fault("plain", "edges", "position 0 (-1 ->")
def index_negative(v):
    v[INDICES][0] = -1


@fault("plain", "edges", "out of order by source")
def unsorted_sources(v):
    v.swap(INDICES, v.neighbours_in_a_column(np.diff(v[INDICES]) > 0))


@fault("typed", "edges", "out of order by type")
def unsorted_types(v):
    position = v.neighbours_in_a_column(np.diff(v[TYPES]) != 0)
    for path in (INDICES, TYPES, ROWS):
        v.swap(path, position)


@fault("typed", "edges", "has a type out of range")
def unknown_edge_type(v):
    v[TYPES][5] = 200


@fault("typed", "edges", "joins nodes of the wrong types")
def source_of_the_wrong_type(v):
    v[INDICES][0] = 0


@fault("molecules", "edges", "has an edge ID out of range")
def negative_edge_id(v):
    v[ROWS][3] = -1


@fault("plain", "raw-edges", "differ from the source's")
def index_rewired_within_range(v):
    v[INDICES][v.alone_in_its_column()] ^= 1


@fault("plain", "raw-edges", "differ from the source's")
def edge_moved_to_the_next_column(v):
    degrees, starts = np.diff(v[INDPTR]), v[INDPTR][1:-1].clip(1, len(v[INDICES]) - 1)
    still_sorted = (degrees[:-1] > 0) & (v[INDICES][starts - 1] <= v[INDICES][starts])
    v[INDPTR][np.flatnonzero(still_sorted)[0] + 1] -= 1


@fault("typed", "raw-edges", "differ from the source's")
def dedup_kept_another_row(v):
    v[ROWS][np.flatnonzero(v[INDICES] != v.destinations())[0]] ^= 1


@fault("molecules", "graphs", "joins two graphs")
def edge_between_graphs(v):
    v[INDICES][0] = len(v[INDPTR]) - 2
    v[INDICES][: v[INDPTR][1]].sort()


@fault("molecules", "raw-counts", "node_offset differs")
def moved_graph_boundary(v):
    v["graphs/node_offset.npy"][1] += 1


@fault("molecules", "transforms", "has no reverse")
def reverse_edge_with_another_row(v):
    v[ROWS][0] ^= 1


@fault("plain", "transforms", "no reverse type")
def claims_reverse_edges(v):
    v.manifest["transforms"]["reverse_edges"] = True


@fault("plain", "transforms", "repeats the one before it")
def claims_dedup(v):
    v.manifest["transforms"]["dedup"] = True


@fault("no loops", "transforms", "is a self loop")
def a_loop_survives(v):
    position = v.alone_in_its_column()
    v[INDICES][position] = v.destinations()[position]


@fault("no loops", "transforms", "has 0 self loops on 169 nodes")
def claims_added_loops(v):
    v.manifest["transforms"]["self_loops"] = "add"


@fault("looped molecules", "transforms", "rows of added loops are not all 0")
def features_on_an_added_loop(v):
    v["edges/node:to:node/feat.npy"][-1, 0] = 1


@fault("looped molecules", "transforms", "do not each have a row of their own")
def added_loops_share_a_row(v):
    v[ROWS][v[ROWS].argmax()] -= 1


@fault("plain", "splits", "out of range")
def seed_out_of_range(v):
    v[VALID][0] = len(v[INDPTR]) - 1


@fault("plain", "splits", "is in valid and leaks into train")
def leak_between_splits(v):
    v[VALID][0] = v[TRAIN][0]


@fault("plain", "splits", "twice")
def repeated_seed(v):
    v[TRAIN][1] = v[TRAIN][0]


@fault("typed", "splits", "is in test-dev and leaks into train")
def leak_into_a_part_of_the_test_set(v):
    v["splits/test-dev/paper/seeds.npy"][0] = v["splits/train/paper/seeds.npy"][0]


@fault("plain", "raw-splits", "row 0 has")
def reordered_split(v):
    v.swap(TRAIN, 0)


@fault("plain", "raw-splits", "fewer rows than the source")
def shortened_split(v):
    v[TRAIN] = v[TRAIN][:-1]


@fault("plain", "labels", "1 training seeds have no label")
def unlabelled_training_node(v):
    v[LABELS][v[TRAIN][4]] = -1


@fault("plain", "labels", "row 2 has 40, which is no class")
def label_out_of_range(v):
    v[LABELS][2] = 40


@fault("plain", "raw-hash", "content hash")
def another_source(v):
    v.manifest["source_hash"] = "0" * 32


@fault("plain", "manifest", "leads outside the dataset")
def path_outside_the_dataset(v):
    v.entry(FEATURES)["path"] = "../feat.npy"


@fault("plain", "manifest", "unknown encoding 'zstd'")
def unknown_encoding(v):
    v.entry(FEATURES)["encoding"] = "zstd"


def damaged_copy(originals, out, name, rehash):
    dataset, damage, *_ = FAULTS[name]
    victim = Victim(shutil.copytree(originals / dataset, out))
    damage(victim)
    victim.save(rehash)
    return originals / f"{dataset}.zip"


@pytest.mark.parametrize("rehash", [False, True], ids=["stale hashes", "fresh hashes"])
@pytest.mark.parametrize("name", FAULTS)
def test_damage_is_caught_and_named(originals, out, name, rehash):
    dataset, _, check, words = FAULTS[name]
    raw = damaged_copy(originals, out, name, rehash)
    with mock.patch("graphprep.validation.run.sampling_run") as kernels:
        report = graphprep.validate(out, raw=raw if check.startswith("raw") else None, device="cpu")
    failures = {failure.name: failure.detail for failure in report.failures}
    assert words in failures.get(check, ""), failures
    kernels.assert_not_called()
    data = [
        (
            path.read_bytes()[4096:],
            (originals / dataset / path.relative_to(out)).read_bytes()[4096:],
        )
        for path in out.rglob("*.npy")
    ]
    changed = any(now != before for now, before in data) and "sizes" not in failures
    assert ("hashes" in failures) == (changed and not rehash)


@pytest.mark.parametrize(
    "name",
    [
        "index_rewired_within_range",
        "dedup_kept_another_row",
        "swapped_feature_rows",
        "shifted_edge_features",
        "reordered_split",
        "a_lost_column",
    ],
)
def test_the_comparison_with_ogb_can_fail(originals, out, name):
    damaged_copy(originals, out, name, rehash=True)
    assert [check.name for check in graphprep.validate(out, ogb=True, device="cpu").failures] == [
        "ogb"
    ]


@pytest.mark.parametrize("dataset", DATASETS)
def test_an_undamaged_copy_passes(originals, out, dataset):
    victim = Victim(shutil.copytree(originals / dataset, out))
    victim[INDICES]
    victim.save(rehash=True)
    assert graphprep.validate(out, raw=originals / f"{dataset}.zip", device="cpu").ok


def test_disorder_is_seen_across_the_seam_of_two_batches(originals, out, monkeypatch):
    monkeypatch.setattr("graphprep.store.reader._MAX_CHUNK_EDGES", 1)
    damaged_copy(originals, out, "unsorted_sources", rehash=True)
    assert "out of order" in graphprep.validate(out, device="cpu").failures[0].detail
