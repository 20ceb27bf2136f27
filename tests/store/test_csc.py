"""The CSC walk and the verifying reader, against scipy."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from graphprep import InputError
from graphprep.store import arrays
from graphprep.store.array_reader import ArrayReader, verifying_reader
from graphprep.store.csc import Csc, column_runs
from graphprep.store.manifest import ArrayKey
from graphprep.store.type_index import TypeIndex
from tests.sampling.datasets import write_dataset

EDGES = {"a:x:b": ([0, 1, 2, 2, 0], [1, 1, 1, 0, 1]), "b:y:b": ([1, 0, 0], [1, 1, 0])}


def csc_of(dataset):
    reader = verifying_reader(dataset, dataset.manifest)
    return Csc.of(reader, TypeIndex(dataset.manifest))


@given(st.lists(st.sampled_from([0, 0, 1, 2, 30]), min_size=1, max_size=25), st.integers(1, 40))
def test_runs_are_bounded_and_give_every_edge_its_column(degrees, step):
    indptr = np.cumsum([0, *degrees])
    entries = np.zeros(indptr[-1], int)
    expected = scipy.sparse.csc_array((entries, entries, indptr), (1, len(degrees))).tocoo().col
    runs = list(column_runs(0, indptr, step))
    assert [column for run in runs for column in run.destinations()] == expected.tolist()
    for run in runs:
        assert 0 < run.stop - run.start <= step
        in_a_column = run.start > 0 and expected[run.start - 1] == expected[run.start]
        assert run.continues == in_a_column


@pytest.mark.parametrize("step", [1, 2, 100])
def test_the_walk_gives_typed_edges_with_their_rows(out, step):
    csc = csc_of(write_dataset(out, {"a": 3, "b": 2}, EDGES))
    chunks = map(csc.edges, csc.runs(step))
    found = [
        e for c in chunks for e in zip(c.destinations, c.types, c.sources, c.rows, strict=True)
    ]
    expected = [
        (3 + v, type, first + u, row)
        for type, (first, pairs) in enumerate(zip((0, 3), EDGES.values(), strict=True))
        for row, (u, v) in enumerate(zip(*pairs, strict=True))
    ]
    assert found == sorted(expected)


def test_columns_that_are_not_wanted_are_not_read(out):
    csc = csc_of(write_dataset(out, {"a": 3, "b": 2}, EDGES))
    runs = csc.runs(2, wanted=lambda start, stop: start <= 3 < stop)
    assert [(run.start, run.stop) for run in runs] == [(0, 2)]


@pytest.mark.parametrize(
    ("array", "value"),
    [("indices", 5), ("indices", -1), ("type_per_edge", 2), ("edge_ids", 5), ("indptr", 9)],
)
def test_a_value_out_of_range_is_refused_although_its_hash_holds(out, array, value):
    dataset = write_dataset(out, {"a": 3, "b": 2}, EDGES, damage=lambda g: g[array].put(1, value))
    csc = csc_of(dataset)
    with pytest.raises(InputError, match=rf"{array}\.npy: .*(out of range|do not ascend)"):
        list(map(csc.edges, csc.runs(3)))


def test_a_damaged_block_is_refused_whenever_it_is_read_and_the_others_are_not(out, monkeypatch):
    monkeypatch.setattr(arrays, "HASH_BLOCK_SIZE", 64)
    info = arrays.write_array(out, ArrayKey(role="graph", name="x"), np.arange(40).reshape(20, 2))
    with (out / info.path).open("r+b") as file:
        file.seek(arrays.DATA_OFFSET + 130)
        file.write(b"\xff")
    reader = ArrayReader(out, 64)
    assert reader.read(info, 0, 8).ravel().tolist() == list(range(16))
    assert reader.read(info, 12, 99).ravel().tolist() == list(range(24, 40))
    for _ in range(2):
        with pytest.raises(InputError, match="does not match its hashes"):
            reader.read(info, 11, 13)
    assert ArrayReader(out).read(info, 8, 9)[0, 0] != 16
