"""`validate --parent` accepts what `subset` and `partition` write, within its budget."""

import json
import subprocess
import sys

import numpy as np
import pytest

import graphprep
from graphprep.runtime.budget import Budget
from graphprep.runtime.errors import LimitError
from graphprep.runtime.sizes import KIB, MIB
from tests.expected_warnings import (
    halo_too_thin_for_links,
    negatives_left_out,
    unlike_published_scale,
)
from tests.exporting.trainer_data import Datasets
from tests.memory import allocating_under
from tests.sampling.datasets import EDGE, NODE, write_plain
from tests.subgraphs.parents import RECIPE, random_parent, with_users_columns
from tests.validation.helpers import TINY, skip_sampling, use_budget

AGAINST_PARENT = ["parent", "parent-ids", "parent-edges", "parent-columns", "parent-splits"]
OPTIONS = [
    {},
    {"edge_ids": False},
    {"reverse_edges": True, "self_loops": "add"},
    {"typed": False, "reverse_edges": True, "dedup": True, "feature_dtype": "int8"},
]


def passed(path, **options):
    report = graphprep.validate(path, device="cpu", **options)
    assert report.ok, report.failures
    assert not [check for check in report.checks if check.status == "skipped"]
    return {check.name for check in report.checks if check.status == "passed"}


@pytest.mark.parametrize(("halo", "options"), list(enumerate(OPTIONS)))
def test_pieces_of_every_transform_pass_in_a_tiny_budget(tmp_path, out, monkeypatch, halo, options):
    parent = with_users_columns(random_parent(tmp_path / "parent", halo, **options)).path
    made = graphprep.partition(parent, out, parts=2, method="random", halo=halo)
    graphprep.subset(parent, tmp_path / "subset", fraction=0.6, label=True)
    use_budget(monkeypatch, TINY)
    whole = {"part-0", "part-1", "assignment", "parts", "parent-ids", "owners", "halo", "report"}
    assert passed(out) == whole
    skip_sampling(monkeypatch)
    assert passed(out, parent=parent) == {*whole, *AGAINST_PARENT}
    assert passed(made.parts[1], parent=parent) > {"owners", "halo", "hashes", *AGAINST_PARENT}
    assert passed(tmp_path / "subset", parent=parent) > set(AGAINST_PARENT)


@pytest.mark.parametrize(
    "name",
    [
        "collab",
        pytest.param("citation2", marks=negatives_left_out),
        pytest.param("biokg", marks=negatives_left_out),
        "wikikg90m",
    ],
)
@halo_too_thin_for_links
def test_pieces_of_link_tasks_pass(tmp_path, monkeypatch, name):
    skip_sampling(monkeypatch)
    parent = Datasets(tmp_path)[name]
    for halo in (0, 2):
        made = graphprep.partition(
            parent.path, tmp_path / f"halo-{halo}", parts=2, method="random", halo=halo
        )
        assert "parent-splits" in passed(made.path, parent=parent.path)
    graphprep.subset(parent.path, tmp_path / "subset", edge_types=parent.edge_types[:1])
    assert "parent-splits" in passed(tmp_path / "subset", parent=parent.path)


@unlike_published_scale
@halo_too_thin_for_links
def test_relation_features_of_reversed_relations_pass(tmp_path, out):
    raw = graphprep.synth("wikikg90mv2", tmp_path / "raw.zip", scale=1e-6, feature_width=4).path
    parent = tmp_path / "parent"
    graphprep.convert("wikikg90mv2", parent, raw=raw, reverse_edges=True)
    graphprep.partition(parent, out, parts=2, method="random")
    assert "parent-columns" in passed(out, parent=parent)


def test_added_loops_must_have_empty_texts(out):
    with_users_columns(random_parent(out, 0, self_loops="add"))
    (failure,) = graphprep.validate(out, device="cpu").failures
    assert "note.npy: the texts of added loops are not all empty" in failure.detail


def test_a_piece_of_a_piece_has_that_piece_as_its_parent(tmp_path, out):
    parent = random_parent(tmp_path / "parent", 0).path
    part = graphprep.partition(parent, out, parts=2, method="random").parts[0]
    graphprep.subset(part, tmp_path / "subset", fraction=0.5)
    assert "parent-columns" in passed(tmp_path / "subset", parent=part)
    (failure,) = graphprep.validate(tmp_path / "subset", parent=parent, device="cpu").failures
    assert failure.name == "parent" and "cut from another dataset" in failure.detail


def test_misuse_is_an_error_and_not_a_verdict(tmp_path, out, monkeypatch):
    parent = random_parent(tmp_path / "parent", 0).path
    made = graphprep.partition(parent, out, parts=2, method="random")
    for path, options, words in [
        (parent, {"parent": parent}, "it has no parent"),
        (out, {"parent": tmp_path / "nowhere"}, "does not exist"),
        (out, {"raw": parent}, "no raw data of its own"),
    ]:
        with pytest.raises(graphprep.InputError, match=words):
            graphprep.validate(path, device="cpu", **options)
    use_budget(monkeypatch, Budget(threads=1, chunk_bytes=256, resident_bytes=50, sort_bytes=50))
    for path in (out, made.parts[0]):
        with pytest.raises(LimitError, match=r"does not allow\nUse --memory \d+MiB"):
            graphprep.validate(path, parent=parent, device="cpu")


def test_nothing_is_held_for_each_edge_or_feature_row(tmp_path, out, monkeypatch):
    rng, nodes, edges = np.random.default_rng(0), 10_000, 600_000
    ends = rng.integers(0, nodes, edges), (nodes * rng.random(edges) ** 30).astype(int)
    columns = {
        "node_data": {(NODE, "feat"): np.ones((nodes, 128), np.float32)},
        "edge_data": {(EDGE, "time"): np.arange(edges)},
    }
    parent = write_plain(tmp_path / "parent", nodes, *ends, recipe=RECIPE, **columns).path
    graphprep.partition(parent, out, parts=2, method="random")
    skip_sampling(monkeypatch)
    passed(out, parent=parent)  # Compiling is not to be measured.
    use_budget(monkeypatch, Budget(1, 128 * KIB, 256 * KIB, 256 * KIB))
    with allocating_under(2 * MIB):
        assert "parent-edges" in passed(out, parent=parent)


def test_the_verifier_shares_no_code_with_what_it_checks(tmp_path, out):
    parent = random_parent(tmp_path / "parent", 0).path
    graphprep.partition(parent, out, parts=2, method="random")
    script = (
        "import json, sys, graphprep\n"
        "assert graphprep.validate(sys.argv[1], parent=sys.argv[2], device='cpu').ok\n"
        "print(json.dumps(list(sys.modules)))"
    )
    modules = json.loads(subprocess.check_output([sys.executable, "-c", script, out, parent]))
    writers = [name for name in modules if name.startswith(("graphprep.build", "graphprep.subg"))]
    assert not writers
