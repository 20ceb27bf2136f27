"""The two commands as a user meets them: output, refusals, publishing and memory."""

import json
import re
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

import graphprep
from graphprep.cli.app import app
from graphprep.runtime.budget import Budget, plan_budget
from graphprep.runtime.errors import LimitError
from graphprep.runtime.sizes import MIB
from graphprep.subgraphs.cutting import require_memory
from tests.exporting.trainer_data import Datasets
from tests.memory import peak_bytes
from tests.raw_data import files_of
from tests.sampling.datasets import write_plain
from tests.subgraphs.parents import random_parent, use_budget, with_users_columns
from tests.subgraphs.reference import check_part

CUSTOM = "tests.subgraphs.custom"


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    return with_users_columns(random_parent(tmp_path_factory.mktemp("commands") / "p", 0)).path


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_subset_reports_what_it_wrote(parent, out):
    options = ("--where", "year>2011", "--where", "subject==Theory", "--node-types", "paper")
    document = json.loads(run("subset", parent, "-o", out, *options, "--json").stdout)
    columns = graphprep.load(parent).node_data["paper"]
    assert document["num_nodes"] == sum((columns["year"][:, 0] > 2011) & (columns["subject"] == 0))
    assert document["parent"]["fingerprint"] == graphprep.load(parent).manifest.fingerprint
    shown = run("subset", parent, "-o", out, "--where", "_original_id!=[red]", "--force").stdout
    assert "subset: where=_original_id!=[red]" in shown


def test_partition_reports_what_it_wrote(parent, out):
    shown = run("partition", parent, "-o", out, "--parts", 2, "--method", "random").stdout
    stored = json.loads((out / "partition.json").read_text())
    assert f"cut: {stored['cut_edges']} edges" in shown and "part-1" in shown
    assert json.loads(run("info", out, "--json").stdout).items() >= stored.items()
    assert "part 1 of 2" in run("info", out / "part-1").stdout
    again = run("partition", parent, "-o", out, "--parts", 3, "--halo", 0, "--force", "--json")
    assert len(json.loads(again.stdout)["parts"]) == len(list(out.glob("part-*"))) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "nothing says which nodes"),
        (["--hops", "2"], "need --seeds, --split or --fraction"),
        (["--seeds", "1"], "needs --seed-type, one of: author, paper, venue"),
        (["--seeds", "70", "--seed-type", "paper"], "ID 70 is out of range"),
        (["--split", "train", "--original-ids"], "--original-ids needs --seeds"),
        (["--seeds", "a"], "takes integers"),
        (["--split", "tset"], "there are: train, valid"),
        (["--split", "train", "--hops", "-1"], "0 or more"),
        (["--split", "train", "--hops", "3", "--fanouts", "1,2"], "one fanout or 3, not 2"),
        (["--split", "train", "--fanout", "2", "--direction", "out"], "needs --direction in"),
        (["--fraction", "0"], "above 0"),
        (["--fraction", "nan"], "above 0"),
        (["--fraction", "1", "--seed", "-1"], "--seed must be"),
        (["--node-types", "papers"], "'papers' is not a node type"),
        (["--edge-types", "cite"], "there are: author:writes:paper"),
        (["--where", "year"], "not a condition"),
        (["--where", "year=>2018"], "not a condition"),
        (["--where", "year>="], "not a condition"),
        (["--where", "yaer>1"], "no node column is named 'yaer'"),
        (["--where", "year>1 and year<2"], "one condition to each --where"),
        (["--where", "year>__import__('os').getpid()"], "unclosed quote"),
        (["--where", "year>exit()"], "holds numbers"),
        (["--where", "feat>0"], "3 values for each node"),
        (["--where", "subject==theory"], "It has: Theory, Neural Networks"),
        (["--node-types", "paper", "--where", "year>3000"], "no node is selected"),
        (["--selector", "SameYear"], "module:name"),
        (["--selector", "absent_module:Name"], "PYTHONPATH"),
        (["--selector", f"{CUSTOM}:absent"], "has no selector named absent"),
        (["--selector", f"{CUSTOM}:np"], "not a function or a class"),
        (["--selector", f"{CUSTOM}:no_selector"], "no method `starts`"),
        (["--selector", f"{CUSTOM}:failing"], "failed: KeyError: 'nothing'"),
        (["--selector", f"{CUSTOM}:numbers"], "not int64 of shape (96,)"),
        (["--selector", f"{CUSTOM}:too_few"], "not bool of shape (95,)"),
        (["--selector", f"{CUSTOM}:meddling"], "read-only"),
    ],
)
def test_bad_options_name_their_cause_and_leave_nothing(parent, tmp_path, out, options, message):
    result = run("subset", parent, "-o", out, *options)
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert message in result.stderr


def cut(command, parent, output, **options):
    usual = {"subset": {"fraction": 1}, "partition": {"parts": 2, "method": "random"}}[command]
    return getattr(graphprep, command)(parent, output, **usual | options)


@pytest.mark.parametrize("command", ["subset", "partition"])
class TestPublishing:
    def test_only_its_own_files_are_replaced(self, command, parent, out):
        cut(command, parent, out)
        with pytest.raises(graphprep.InputError, match="Pass --force"):
            cut(command, parent, out)
        for folder in (out, *out.glob("part-1")):
            (folder / "notes.txt").touch()
            with pytest.raises(graphprep.InputError, match=r"notes\.txt, which graphprep did not"):
                cut(command, parent, out, force=True)
            (folder / "notes.txt").unlink()
        inner = out / "part-0" if command == "partition" else out
        for source, target in ((inner, out), (inner, inner / "inside")):
            with pytest.raises(graphprep.InputError, match="must lie apart"):
                cut(command, source, target, force=True)

    def test_an_interrupted_run_leaves_the_old_output(self, command, parent, tmp_path, out):
        steps = []
        cut(command, parent, out, progress=lambda event: steps.append(event.step))
        before = files_of(out)
        for step in (steps[0], "cut edges", "nodes/paper/feat", steps[-1]):

            def interrupt(event, step=step):
                if event.step == step:
                    raise KeyboardInterrupt

            with pytest.raises(KeyboardInterrupt):
                cut(command, parent, out, seed=1, force=True, scratch=tmp_path, progress=interrupt)
            assert (files_of(out), list(tmp_path.iterdir())) == (before, [out])

    @pytest.mark.parametrize(
        "path", ["graph/indices", "nodes/paper/feat", "splits/valid/paper/seeds"]
    )
    def test_damage_is_not_copied(self, command, tmp_path, out, path):
        parent = random_parent(tmp_path / "parent", 0).path
        np.load(parent / f"{path}.npy", mmap_mode="r+")[0] += 1
        with pytest.raises(graphprep.InputError, match=f"{path}.npy: it does not match its hashes"):
            cut(command, parent, out)
        assert not out.exists()

    def test_ids_out_of_range_never_reach_a_kernel(self, command, tmp_path, out):
        parent = write_plain(tmp_path / "parent", 4, [0, 10**9], [1, 2]).path
        with pytest.raises(graphprep.InputError, match=r"indices\.npy: .*out of range"):
            cut(command, parent, out)

    def test_scratch_inside_the_output_or_the_parent_is_refused(self, command, parent, out):
        for what, scratch in (("output", out), ("output", out / "s"), ("parent", parent / "s")):
            with pytest.raises(graphprep.InputError, match=f"must lie outside the {what}"):
                cut(command, parent, out, scratch=scratch)
            assert not scratch.exists() and not list(out.parent.iterdir())

    def test_the_parent_may_be_a_dataset(self, command, parent, tmp_path, out):
        cut(command, graphprep.load(parent), out)
        cut(command, parent, tmp_path / "by-path")
        assert files_of(out) == files_of(tmp_path / "by-path")
        with pytest.raises(graphprep.InputError, match="a folder or a Dataset, not int"):
            cut(command, 3, out)

    def test_a_set_of_graphs_is_refused(self, command, tmp_path, out):
        with pytest.raises(graphprep.InputError, match="only a single graph can be cut"):
            cut(command, Datasets(tmp_path)["molpcba"].path, out)

    def test_too_little_memory_is_refused_first(self, command, parent, out, monkeypatch):
        use_budget(monkeypatch, Budget(1, 64, 32, 32))
        with pytest.raises(LimitError, match="does not allow\nUse --memory"):
            cut(command, parent, out, progress=pytest.fail)


@pytest.mark.parametrize("held", [140 * MIB, 999_999_999, 2**36 + 1])
def test_the_memory_that_a_refusal_names_is_enough(held):
    with pytest.raises(graphprep.InputError) as refusal:
        require_memory(held, plan_budget("512MiB", 1), "it")
    require_memory(held, plan_budget(re.search(r"\d+MiB", refusal.value.remedy)[0], 1), "it")


def test_parts_that_do_not_fit_together_are_cut_in_turns(parent, out, monkeypatch):
    use_budget(monkeypatch, Budget(2, 2**12, 300, 300))
    monkeypatch.setattr(
        "graphprep.subgraphs.partitioning.assign", lambda *_, **__: np.arange(96) % 5
    )
    events = []
    made = graphprep.partition(parent, out, parts=5, progress=events.append)
    assert 1 < sum(e.step == "cut edges" and e.done == e.total for e in events) < 5
    for index, path in enumerate(made.parts):
        check_part(graphprep.load(path), graphprep.load(parent), np.arange(96) % 5, index, 1)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_parent_larger_than_the_budget_is_cut_inside_it(tmp_path, out):
    nodes = 300_000
    sources = np.arange(2_000_000) % nodes
    features = {("node", "feat"): np.zeros((nodes, 450), np.float32)}
    parent = write_plain(tmp_path / "parent", nodes, sources, sources * 0, node_data=features).path
    options = {"parts": 2, "method": "random", "halo": 0, "threads": 16}
    assert peak_bytes(tmp_path / "jit", "partition", parent, out, **options) < 512 * MIB
