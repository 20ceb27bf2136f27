"""What the public functions take and give: datasets as paths or objects, sizes, result types."""

import inspect
import pickle
import typing
from pathlib import Path

import numpy as np
import pytest

import graphprep
from tests.raw_data import files_of
from tests.tables.helpers import write

RING = "src,dst\n0,1\n1,2\n2,3\n3,0\n"
READERS = {
    "load": lambda ds: graphprep.load(ds).graph.indices,
    "validate": lambda ds: graphprep.validate(ds, device="cpu").ok,
    "estimate": lambda ds: graphprep.estimate(ds).output_bytes,
    "sample_blocks": lambda ds: graphprep.sample_blocks(ds, [1], fanouts=[1])[0].src_nodes,
    "random_walks": lambda ds: graphprep.random_walks(ds, [1], length=3),
    "original_nodes": lambda ds: graphprep.original_nodes(ds, [2]),
    "original_edges": lambda ds: graphprep.original_edges(ds, [2])[0],
    "BatchLoader": lambda ds: [
        batch.blocks[0].src_nodes
        for batch in graphprep.BatchLoader(ds, [1], fanouts=[1], features=[], label=None).epoch(0)
    ],
}
WRITERS = {
    "convert": lambda ds, new: graphprep.convert(ds, new, reverse_edges=True),
    "export": lambda ds, new: graphprep.export(ds, new, to="pyg"),
    "subset": lambda ds, new: graphprep.subset(ds, new, seeds=[1]),
    "partition": lambda ds, new: graphprep.partition(ds, new, parts=2, method="random"),
}


@pytest.fixture
def moved(tmp_path, out, monkeypatch):
    """A dataset that was loaded by a relative path, which now names nothing."""
    graphprep.convert(write(tmp_path, edges_csv=RING), out)
    monkeypatch.chdir(tmp_path)
    dataset = graphprep.load("out")
    assert dataset.path == Path("out")
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    return dataset


@pytest.mark.parametrize("name", READERS)
def test_a_path_and_a_dataset_give_the_same(moved, out, name):
    read = READERS[name]
    for dataset in (moved, pickle.loads(pickle.dumps(moved)), str(out)):
        np.testing.assert_array_equal(read(dataset), read(out))


@pytest.mark.parametrize("name", WRITERS)
def test_a_path_and_a_dataset_write_the_same(moved, out, name):
    WRITERS[name](moved, "one")
    WRITERS[name](out, "other")
    assert files_of(Path("one")) == files_of(Path("other")) != {}


def test_a_parent_may_be_a_dataset(moved, out):
    subset = graphprep.subset(moved, "small", seeds=[1])
    assert isinstance(subset, graphprep.Dataset) and moved.path == out
    report = graphprep.validate(subset, parent=moved, device="cpu")
    assert report.ok and "parent-edges" in [check.name for check in report.checks]


def test_a_dataset_never_stands_for_the_one_that_replaced_it(moved, out, tmp_path):
    pickled = pickle.dumps(moved)
    assert isinstance(pickle.loads(pickled), graphprep.Dataset)
    graphprep.convert(tmp_path / "edges.csv", out, reverse_edges=True, force=True)
    calls = [lambda: pickle.loads(pickled), lambda: graphprep.validate(moved), moved.to_pyg]
    calls += [lambda write=write: write(moved, "new") for write in WRITERS.values()]
    for call in calls:
        with pytest.raises(graphprep.InputError, match="another dataset has replaced"):
            call()
    assert graphprep.load(moved).graph.num_edges == 8


@pytest.mark.parametrize("name", ["load", "validate", "sample_blocks"])
def test_anything_else_is_refused_by_its_type(name):
    with pytest.raises(graphprep.InputError, match="a folder or a Dataset, not int"):
        READERS[name](3)


@pytest.mark.parametrize("size", [1e9, np.float32(1e9), np.int64(10**9)])
def test_sizes_may_be_any_real_number(moved, size):
    assert graphprep.convert(moved, "new", memory=size).dataset.graph.num_edges == 4
    assert graphprep.validate("new", memory=size, device="cpu").ok
    loader = graphprep.BatchLoader(
        moved, [1], fanouts=[1], features=[], label=None, pass_bytes=size
    )
    assert len(list(loader.epoch(0))) == 1


@pytest.mark.parametrize("size", [float("nan"), float("inf"), True, [2**30]])
def test_what_is_no_size_is_refused(moved, size):
    with pytest.raises(graphprep.InputError, match="is not a size"):
        graphprep.validate(moved, memory=size)


def test_the_types_that_functions_return_can_be_imported():
    functions = filter(inspect.isfunction, (getattr(graphprep, name) for name in graphprep.__all__))
    hints = [typing.get_type_hints(function)["return"] for function in functions]
    classes = [c for hint in hints for c in (hint, *typing.get_args(hint)) if inspect.isclass(c)]
    ours = {c for c in classes if c.__module__.startswith("graphprep")}
    assert len(ours) >= 9 and all(getattr(graphprep, c.__name__) is c for c in ours)


def test_a_pickle_from_release_1_opens(moved, out):
    dataset = pickle.loads(b"cgraphprep.store.dataset\nload\n(V%s\ntR." % bytes(out))
    assert type(dataset) is graphprep.Dataset and dataset.graph.num_edges == 4
