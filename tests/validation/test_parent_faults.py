"""Faults that leave each piece a valid dataset, hashes and all, are caught and named."""

import json
import shutil
from contextlib import nullcontext

import numpy as np
import pytest
import xxhash

import graphprep
from graphprep.store.arrays import npy_header
from tests.exporting.trainer_data import Datasets
from tests.subgraphs.parents import random_parent, with_users_columns
from tests.validation.helpers import (
    INDICES,
    INDPTR,
    ROWS,
    TINY,
    TYPES,
    Victim,
    skip_sampling,
    use_budget,
)

IDS, OWNERS, FEATURES = (f"nodes/paper/{name}.npy" for name in ("_parent_id", "_owner", "feat"))
TEXTS, TEXT_OFFSETS = "nodes/paper/_original_id.npy", "nodes/paper/_original_id.offsets.npy"
TIMES, PARENT_ROWS = (f"edges/paper:cites:paper/{name}.npy" for name in ("time", "_parent_row"))
TRAIN, VALID = (f"splits/{name}/paper/seeds.npy" for name in ("train", "valid"))
# The parent and the options of each piece.
PARTITIONS = {
    "halo 0": ("columns", {"halo": 0}),
    "halo 2": ("columns", {"halo": 2}),
    "bare": ("bare", {"halo": 1}),
    "int8": ("int8", {}),
    "links": ("collab", {}),
    "triples": ("wikikg90m", {}),
}
FAULTS = {}


@pytest.fixture(autouse=True)
def without_sampling(monkeypatch):
    skip_sampling(monkeypatch)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    parents = {
        "columns": with_users_columns(random_parent(folder / "columns", 0)),
        "bare": random_parent(folder / "bare-parent", 0, typed=False, edge_ids=False),
        "int8": random_parent(folder / "int8-parent", 0, feature_dtype="int8"),
        **{name: Datasets(folder)[name] for name in ("collab", "wikikg90m")},
    }
    for name, (parent, options) in PARTITIONS.items():
        thin_halo = pytest.warns(graphprep.GraphprepWarning, match="a link task needs a --halo")
        with thin_halo if name in ("links", "triples") else nullcontext():
            graphprep.partition(
                parents[parent].path, folder / name, parts=2, method="random", **options
            )
    graphprep.subset(parents["bare"].path, folder / "subset", fraction=0.7)
    cuts = {name: parent for name, (parent, _) in PARTITIONS.items()} | {"subset": "bare"}
    return {name: (folder / name, parents[parent].path) for name, parent in cuts.items()}


class Piece(Victim):
    """The last part of a partition, or a subset."""

    def __init__(self, folder):
        self.root = folder
        super().__init__(folder / "part-1" if (folder / "part-1").exists() else folder)

    def edit_report(self, change):
        report = json.loads((self.root / "partition.json").read_text())
        change(report)
        (self.root / "partition.json").write_text(json.dumps(report))

    def reassign(self, change, rehash=True):
        owners = change(np.load(self.root / "assignment.npy"))
        header = npy_header(owners.dtype, owners.shape)
        (self.root / "assignment.npy").write_bytes(header + owners.tobytes())
        digest = xxhash.xxh3_128_hexdigest(owners.tobytes())
        self.edit_report(
            lambda report: report.update({"assignment_hash": digest} if rehash else {})
        )

    def set_edges(self, sources, destinations):
        """For a graph of one type without edge IDs."""
        order = np.lexsort((sources, destinations))
        self[INDICES] = sources[order].astype(np.int32)
        columns = np.arange(len(self[INDPTR]))
        self[INDPTR] = np.searchsorted(destinations[order], columns).astype(np.int32)
        self.manifest["edge_types"][0].update(count=len(order), source_rows=len(order))

    def drop(self, path):
        self.manifest["arrays"].remove(self.entry(path))

    def finish(self):
        if self.folder.exists():
            self.save(rehash=True)
            for entry in self.manifest["arrays"]:
                entry["hashes"] *= 0 not in entry["shape"]
            self.save(rehash=False)


def fault(piece, check, words):
    def register(damage):
        FAULTS[damage.__name__] = (piece, damage, check, words)

    return register


@fault("halo 2", "assignment", "does not match its hash")
def edited_assignment(v):
    v.reassign(lambda owners: 1 - owners, rehash=False)


@fault("halo 2", "assignment", "has 2, but there are 2 parts")
def unknown_part(v):
    v.reassign(lambda owners: owners * 2)


@fault("halo 2", "assignment", "header")
def wide_assignment(v):
    v.reassign(lambda owners: owners.astype(np.int64))


@fault("halo 2", "owners", "95 entries for 96 nodes")
def short_assignment(v):
    v.reassign(lambda owners: owners[:-1])


@fault("halo 2", "owners", "and the assignment to part")
def other_assignment(v):
    v.reassign(lambda owners: owners[::-1])


@fault("halo 2", "part-1/manifest", "does not exist")
def missing_part(v):
    shutil.rmtree(v.folder)


@fault("halo 2", "part-1/edges", "out of range")
def invalid_part(v):
    v[INDICES][0] = 10**6


@fault("halo 2", "parts", "part-1 is not part 1")
def part_of_another_run(v):
    v.manifest["parent"]["part"]["halo"] = 1


@fault("links", "parts", "differs from part-0 in its task")
def other_task(v):
    v.manifest["task"]["metric"] = "auc"


@fault("subset", "parent", "differs from the parent in its split_parents")
def invented_split_parent(v):
    v.manifest["split_parents"] = {"other": "train"}


@fault("halo 2", "parent-ids", "row 1 has")
def repeated_parent_id(v):
    v[IDS][1] = v[IDS][0]


@fault("halo 2", "parent-ids", "not among the parent's 70")
def parent_id_out_of_range(v):
    v[IDS][-1] = 70


@fault("halo 2", "parent-ids", "_parent_row.npy: row 0 has -1")
def negative_parent_row(v):
    v[PARENT_ROWS][0] = -1


@fault("halo 2", "parent-ids", "paper has no _parent_id")
def no_parent_id(v):
    v.drop(IDS)


@fault("halo 2", "owners", "to part 1, and the assignment to part 0")
def node_owned_twice(v):
    v[OWNERS][np.argmin(v[OWNERS])] = 1


@fault("halo 0", "owners", "it holds")
def node_in_no_part(v):
    """The venues have no edges, so part 1 can lose them all."""
    assert v.manifest["node_types"][2]["count"]
    for entry in v.manifest["arrays"]:
        if entry["type"] == "venue":
            v[entry["path"]] = v[entry["path"]][: int(entry["part"] == "offsets")]
    v.manifest["node_types"][2]["count"] = 0
    offsets = v["graph/node_type_offset.npy"]
    offsets[-1] = offsets[-2]
    v[INDPTR] = v[INDPTR][: offsets[-1] + 1]


@fault("bare", "halo", "outside a halo of depth 1")
def needless_halo_node(v):
    needed = v[INDICES] != np.argmin(v["nodes/node/_owner.npy"])
    v.set_edges(v[INDICES][needed], v.destinations()[needed])


@fault("bare", "parent-edges", "at the rim of the halo")
def edge_owned_twice(v):
    halo_node = np.argmin(v["nodes/node/_owner.npy"])
    v.set_edges(np.append(v[INDICES], halo_node), np.append(v.destinations(), halo_node))


@fault("bare", "parent-edges", "differ in number, source")
def repeated_edge(v):
    v.set_edges(*(np.append(ends, ends[-1]) for ends in (v[INDICES], v.destinations())))


@fault("subset", "parent-edges", "the edges into the parent's node")
def lost_edge(v):
    v.set_edges(v[INDICES][1:], v.destinations()[1:])


@fault("subset", "parent-edges", "the edges into the parent's node")
def transposed_graph(v):
    v.set_edges(v.destinations(), v[INDICES].copy())


@fault("halo 2", "parent-edges", "differ in number, source")
def other_source_for_a_halo_node(v):
    halo = np.concatenate([v[f"nodes/{t}/_owner.npy"] for t in ("author", "paper", "venue")]) == 0
    alone = np.diff(v[INDPTR])[v.destinations()] == 1
    owned_paper = v["graph/node_type_offset.npy"][1] + np.argmax(v[OWNERS])
    movable = halo[v.destinations()] & alone & (v[TYPES] > 0) & (v[INDICES] != owned_paper)
    v[INDICES][np.flatnonzero(movable)[0]] = owned_paper


@fault("halo 0", "parent-edges", "type or row")
def swapped_edge_ids(v):
    cites = np.flatnonzero(v[TYPES] == 1)[[0, -1]]
    v[ROWS][cites] = v[ROWS][cites[::-1]]


@fault("halo 2", "parent-columns", "feat.npy: row 40 is not the parent's row")
def flipped_feature_bit(v):
    v[FEATURES].view("u4")[40, 2] ^= 1


@fault("halo 2", "parent-columns", "time.npy: row 3 is not")
def wrong_edge_feature(v):
    v[TIMES][3] += 1


@fault("halo 2", "parent-columns", "_original_id.npy: row")
def wrong_letter(v):
    v[TEXTS][-1] ^= 1


@fault("halo 2", "parent-columns", "_original_id.npy: row")
def moved_text_boundary(v):
    v[TEXT_OFFSETS][np.flatnonzero(np.diff(v[TEXT_OFFSETS]))[1] + 1] -= 1


@fault("subset", "parent-columns", "_original_id.npy: row 2 is not the parent's ID")
def wrong_generated_original_id(v):
    v["nodes/node/_original_id.npy"][2] += 1


@fault("bare", "parent-columns", "node has no _original_id")
def no_original_ids(v):
    v.drop("nodes/node/_original_id.npy")


@fault("halo 2", "parent-columns", "note.npy: row 0 is not")
def wrong_text_of_an_edge(v):
    v["edges/paper:cites:paper/note.npy"][0] ^= 1


@fault("halo 2", "parent-columns", "`dtype` is not the parent's")
def widened_column(v):
    v[FEATURES] = v[FEATURES].astype(np.float64)


@fault("halo 2", "parent-columns", "`vocabulary` is not the parent's")
def reordered_vocabulary(v):
    v.entry("nodes/paper/subject.npy")["vocabulary"].reverse()


@fault("halo 2", "parent-columns", "it lacks the parent's nodes/paper/feat.npy")
def lost_column(v):
    v.drop(FEATURES)


@fault("halo 2", "parent-columns", "not of the parent's shape")
def narrowed_rows(v):
    v[FEATURES] = v[FEATURES][:, :2].copy()


@fault("int8", "parent-columns", "feat.scale.npy is not the parent's")
def other_scale(v):
    v["nodes/paper/feat.scale.npy"][0, 0] *= 2


@fault("triples", "parent-columns", "relation_feat.npy: row 1 is not")
def wrong_relation_feature(v):
    v["graphs/relation_feat.npy"].view("u1")[1, 0] ^= 1


@fault("halo 2", "parent-splits", "its share is")
def lost_seed(v):
    v[VALID] = v[VALID][:-1]


@fault("halo 2", "parent-splits", "seeds.npy: row 0 is not")
def halo_node_as_a_seed(v):
    v[TRAIN][0] = np.argmin(v[OWNERS])


@fault("halo 2", "parent-splits", "seeds.npy: row 2 is not")
def reordered_seeds(v):
    v.swap(TRAIN, 2)


@fault("halo 2", "parent-splits", "valid/paper/seeds is missing")
def lost_split(v):
    v.drop(VALID)


@fault("links", "parent-splits", "weight.npy: row 1 is not")
def wrong_weight_of_a_link(v):
    v["splits/valid/node:to:node/weight.npy"][1] += 1


@fault("links", "parent-splits", "edge_neg.npy: row 0 is not")
def wrong_negative(v):
    v["splits/test/node:to:node/edge_neg.npy"][0, 1] ^= 1


@fault("triples", "parent-splits", "hr.npy: row 0 is not")
def wrong_relation(v):
    v["splits/valid/_triples/hr.npy"][0, 1] ^= 1


@fault("halo 0", "report", "cut_edges of part 1 is 0")
def flattering_cut(v):
    v.edit_report(lambda report: report["parts"][1].update(cut_edges=0))


@fault("halo 2", "report", "train_balance is None")
def missing_balance(v):
    v.edit_report(lambda report: report.update(train_balance=None))


@fault("halo 2", "report", "halo_overhead is 0.01")
def flattering_overhead(v):
    v.edit_report(lambda report: report.update(halo_overhead=0.01))


@fault("halo 2", "report", "not a valid report")
def unreadable_report(v):
    v.edit_report(lambda report: report.pop("parts"))


def damaged(originals, out, name):
    piece, damage, _, _ = FAULTS[name]
    victim = Piece(shutil.copytree(originals[piece][0], out))
    damage(victim)
    victim.finish()
    return originals[piece][1]


def first_failure(path, **options):
    failure = graphprep.validate(path, device="cpu", **options).failures[0]
    return failure.name, failure.detail


@pytest.mark.parametrize("name", FAULTS)
def test_the_fault_is_found_first_by_its_own_check(originals, out, name):
    found, detail = first_failure(out, parent=damaged(originals, out, name))
    assert found == FAULTS[name][2] and FAULTS[name][3] in detail, detail


@pytest.mark.parametrize("name", ["swapped_edge_ids", "flipped_feature_bit", "wrong_letter"])
def test_a_tiny_budget_finds_the_same(originals, out, monkeypatch, name):
    parent = damaged(originals, out, name)
    expected = first_failure(out, parent=parent)
    use_budget(monkeypatch, TINY)
    assert first_failure(out, parent=parent) == expected


@pytest.mark.parametrize("name", ["repeated_edge", "needless_halo_node", "reordered_seeds"])
def test_a_part_alone_shows_its_own_faults(originals, out, name):
    parent = damaged(originals, out, name)
    assert graphprep.validate(out / "part-1", device="cpu").ok
    assert graphprep.validate(out / "part-0", parent=parent, device="cpu").ok
    assert first_failure(out / "part-1", parent=parent)[0] == FAULTS[name][2]


@pytest.mark.parametrize(
    ("name", "check"),
    [("other_assignment", "owners"), ("needless_halo_node", "halo"), ("repeated_edge", "report")],
)
def test_a_partition_shows_some_faults_without_its_parent(originals, out, name, check):
    damaged(originals, out, name)
    assert first_failure(out)[0] == check


def test_a_damaged_parent_proves_nothing(originals, out):
    parts, parent = originals["halo 2"]
    victim = Victim(shutil.copytree(parent, out))
    victim[FEATURES][0] = 0
    victim.save(rehash=False)
    report = graphprep.validate(parts, parent=out, device="cpu")
    assert [(check.name, "is damaged" in check.detail) for check in report.failures] == [
        ("parent", True)
    ]
    assert {check.name for check in report.checks if check.status == "skipped"} > {"parent-edges"}
