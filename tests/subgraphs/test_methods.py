"""What every partition method must do, and what is refused. The plug-in is the manual's."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest

import graphprep
from graphprep.runtime.budget import Budget, plan_budget
from graphprep.runtime.errors import GraphprepWarning, InputError, LimitError
from graphprep.runtime.progress import silent
from graphprep.runtime.sizes import MIB
from graphprep.subgraphs.methods.assign import METHODS, assign
from tests.raw_data import files_of
from tests.sampling.datasets import NODE, write_dataset, write_library, write_plain
from tests.subgraphs.parents import RECIPE, random_parent

PLUGIN = "my_methods:deal"
ROOMY = plan_budget("1GiB", 2)


@pytest.fixture(scope="module", autouse=True)
def the_manuals_plugin(tmp_path_factory):
    manual = (Path(__file__).parents[2] / "docs/partitioning.md").read_text()
    (code,) = re.findall(r"```python\n(# my_methods\.py\n.*?)```", manual, re.DOTALL)
    assert len(code.splitlines()) < 20
    folder = tmp_path_factory.mktemp("plugins")
    (folder / "my_methods.py").write_text(code)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield


def run(dataset, parts, budget=ROOMY, **options):
    """The scratch folder must end empty."""
    scratch = dataset.path.with_name("scratch")
    scratch.mkdir(exist_ok=True)
    part = assign(dataset, parts, budget=budget, scratch=scratch, progress=silent, **options)
    assert not list(scratch.iterdir())
    return part


def assert_even(sizes):
    mean = sizes.mean()
    assert min(0.95 * mean, np.floor(mean)) <= sizes.min()
    assert sizes.max() <= max(1.05 * mean, np.ceil(mean))


def assert_balanced(dataset, part, parts):
    assert part.shape == (dataset.num_nodes(),) and part.dtype == ("u1" if parts <= 256 else "i2")
    assert part.min() == 0 and part.max() == parts - 1
    assert_even(np.bincount(part))
    offsets = dict(zip(dataset.node_types, dataset.graph.node_type_offset, strict=False))
    seeds = [offsets[type] + s["seeds"] for type, s in dataset.splits.get("train", {}).items()]
    if seeds:
        assert_even(np.bincount(part[np.concatenate(seeds)], minlength=parts))


def communities(folder, nodes=3000, size=60):
    """One edge in ten goes anywhere. IDs are shuffled."""
    rng = np.random.default_rng(0)
    ids, sources = rng.permutation(nodes), rng.integers(0, nodes, 8 * nodes)
    near = sources // size * size + (size * rng.random(len(sources)) ** 2).astype(int)
    destinations = np.where(rng.random(len(near)) < 0.9, near, rng.integers(0, nodes, len(near)))
    # All training nodes lie in a few communities, which a small cut would keep together.
    splits = {("train", NODE): ids[: nodes // 10]}
    return write_plain(folder, nodes, ids[sources], ids[destinations], recipe=RECIPE, splits=splits)


def two_training_types(folder):
    rng = np.random.default_rng(0)
    edges = {"a:to:b": (rng.integers(0, 301, 900), rng.integers(0, 500, 900))}
    splits = {("train", "a"): np.arange(40), ("train", "b"): np.arange(460, 500)}
    return write_dataset(folder, {"a": 301, "b": 500, "c": 0}, edges, splits=splits)


GRAPHS = {
    "communities": (communities, 7),
    "many parts": (lambda folder: communities(folder, 900), 300),
    "typed": (write_library, 4),
    "two training types": (two_training_types, 3),
    "no edges": (lambda folder: write_plain(folder, 1000, [], []), 3),
    "a star": (lambda folder: write_plain(folder, 999, np.arange(999), np.zeros(999)), 2),
    "a node each": (lambda folder: write_plain(folder, 5, [0, 1, 1], [1, 1, 4]), 5),
    "one part": (write_library, 1),
}


@pytest.mark.parametrize("method", [*METHODS, PLUGIN])
class TestConformance:
    @pytest.mark.parametrize("name", GRAPHS)
    def test_every_node_gets_one_of_the_even_parts(self, out, method, name):
        write, parts = GRAPHS[name]
        dataset = write(out)
        assert_balanced(dataset, run(dataset, parts, method=method), parts)

    def test_edges_are_balanced_on_request(self, out, method):
        dataset = communities(out)
        part = run(dataset, 6, method=method, balance_edges=True)
        assert_balanced(dataset, part, 6)
        assert_even(np.bincount(part, np.diff(dataset.graph.indptr)))

    def test_only_the_seed_changes_the_result(self, out, method):
        dataset = communities(out)
        before = files_of(out)
        first = run(dataset, 4, method=method, seed=2**40)
        other = Budget(threads=5, chunk_bytes=2**14, resident_bytes=24 * MIB, sort_bytes=16 * MIB)
        assert np.array_equal(first, run(dataset, 4, other, method=method, seed=2**40))
        assert not np.array_equal(first, run(dataset, 4, method=method, seed=1))
        assert files_of(out) == before

    def test_its_parts_reassemble_to_the_parent(self, tmp_path, out, method):
        parent = random_parent(tmp_path / "parent", 0).path
        graphprep.partition(parent, out, parts=2, method=method)
        assert graphprep.validate(out, parent=parent, device="cpu").ok


@pytest.mark.parametrize("method", ["stream", "random"])
def test_tiny_graphs_are_balanced_exactly(tmp_path, method):
    rng = np.random.default_rng(0)
    for case in range(40):
        nodes = int(rng.integers(2, 60))
        parts, train = int(rng.integers(2, nodes + 1)), rng.random(nodes) < rng.random()
        ends = rng.integers(0, nodes, (2, rng.integers(0, 200)))
        splits = {("train", NODE): np.flatnonzero(train)}
        dataset = write_plain(tmp_path / str(case), nodes, *ends, splits=splits)
        with pytest.MonkeyPatch.context() as patch:
            # With few passes, the last resort must do the work.
            patch.setattr("graphprep.subgraphs.methods.refine._MOST_PASSES", 1 + case % 3)
            assert_balanced(dataset, run(dataset, parts, method=method, seed=case), parts)


@pytest.mark.parametrize("method", METHODS)
def test_a_hub_that_no_part_can_hold_gives_a_warning(out, method):
    dataset = GRAPHS["a star"][0](out)
    options = {"method": method, "budget": ROOMY, "scratch": out, "progress": silent}
    with pytest.warns(GraphprepWarning, match="from 0 to 999 edges, more than 5%"):
        part = assign(dataset, 3, balance_edges=True, **options)
    assert_balanced(dataset, part, 3)


def test_random_ignores_the_edges(out):
    dataset = communities(out)
    part, adjacency = (
        run(dataset, 4, method="random", balance_edges=True),
        dataset.to_scipy().tocoo(),
    )
    assert np.mean(part[adjacency.row] != part[adjacency.col]) == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"parts": 0}, "at least 1, not 0"),
        ({"parts": 2.5}, "whole number"),
        ({"parts": 274}, "273 nodes cannot fill 274 parts"),
        ({"seed": -1}, "the seed must be"),
        ({"method": "fennel"}, "there are: stream, metis, random"),
        ({"method": "my_methods:absent"}, "no partition method named absent"),
        ({"method": lambda request: None}, r"returned object of shape \(\)"),
        ({"method": lambda request: np.zeros(273)}, "returned float64"),
        ({"method": lambda request: np.arange(200) % 2}, "each of the 273 nodes of all types"),
        ({"method": lambda request: np.arange(273) % 3}, "put node 2 in part 2"),
        ({"method": lambda request: np.arange(273) % 2 - 1}, "put node 0 in part -1"),
        ({"method": lambda request: np.arange(273) % 2 * 257}, "in part 257"),
        ({"method": lambda request: [0] * 273}, "left part 1 empty"),
        ({"method": lambda request: 1 / 0}, "failed: ZeroDivisionError"),
        ({"method": lambda request: request.require_memory(2**31)}, r"Use --memory 3\d{3}MiB"),
    ],
)
def test_bad_requests_and_results_are_refused(out, options, words):
    with pytest.raises(InputError, match=words):
        run(write_library(out), **{"parts": 2} | options)


def test_a_plugins_uneven_parts_are_kept_with_a_warning(out):
    chosen = (np.arange(273) < 70).astype(np.int64)
    options = {"budget": ROOMY, "scratch": out, "progress": silent}
    with pytest.warns(GraphprepWarning) as caught:
        part = assign(write_library(out), 2, method=lambda request: chosen, **options)
    assert np.array_equal(part, chosen)
    assert "from 70 to 203 nodes" in str(caught[0].message)
    assert "from 0 to 150 training nodes" in str(caught[1].message)


@pytest.mark.parametrize("method", METHODS)
def test_too_small_a_budget_is_refused_with_one_that_is_enough(out, method):
    dataset = write_library(out)
    with pytest.raises(LimitError, match=r"does not allow\nUse --memory (\d+)MiB") as refusal:
        run(dataset, 2, Budget(1, 2**16, 100, 100), method=method)
    spare = (int(re.search(r"(\d+)MiB", str(refusal.value))[1]) - 250) * MIB
    enough = Budget(1, 2**16, spare * 2 // 5, spare * 3 // 10)
    assert_balanced(dataset, run(dataset, 2, enough, method=method), 2)


def test_metis_without_its_extra_says_what_to_install(out, monkeypatch):
    monkeypatch.setitem(sys.modules, "pymetis", None)
    with pytest.raises(InputError, match=r"\[metis\]"):
        run(write_library(out), 2, method="metis")


def test_a_failure_of_metis_is_reported(out, tmp_path, monkeypatch):
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/pymetis.py").write_text("raise MemoryError('no room')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "broken"))
    with pytest.raises(graphprep.ResourceError, match="METIS failed: MemoryError: no room"):
        run(write_library(out), 2, method="metis")


@pytest.mark.parametrize(("array", "value"), [("indices", 273), ("indices", -1), ("indptr", 10**6)])
def test_a_damaged_graph_never_reaches_a_kernel(out, array, value):
    dataset = write_library(out, damage=lambda graph: graph[array].put(100, value))
    with pytest.raises(InputError, match=f"{array}.npy: .*(out of range|do not ascend)"):
        run(dataset, 2)
