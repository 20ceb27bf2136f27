"""Scratch files give back what they were given, in order."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphprep import ResourceError
from graphprep.runtime.spill import SpillFile, SpillPartitions


@given(st.lists(st.lists(st.sampled_from([0, 1, 255, 256, 70_000])), max_size=4), st.integers(1, 5))
def test_each_partition_keeps_the_order_of_its_records(batches, step):
    with tempfile.TemporaryDirectory() as folder:
        files, expected = SpillPartitions(Path(folder, "part"), np.int64, (2,)), {}
        for batch, numbers in enumerate(batches):
            records = [[batch, at] for at in range(len(numbers))]
            files.add(np.array(numbers, np.int64), np.array(records, np.int64).reshape(-1, 2))
            for number, record in zip(numbers, records, strict=True):
                expected.setdefault(number, []).append(record)
        for number, records in expected.items():
            chunks = list(files.take(number, step))
            assert np.concatenate(chunks).tolist() == records and max(map(len, chunks)) <= step
        assert not list(files.take(7, step)) and not list(Path(folder).iterdir())


def test_reserved_rows_are_zeros_until_they_are_written(tmp_path):
    file = SpillFile(tmp_path / "rows", np.int16)
    file.append(np.int16([7]))
    first = file.reserve(4)
    file.write(first + 1, np.int16([1]), np.int16([2]))
    assert file.read(0, file.rows).tolist() == [7, 0, 1, 2, 0]


def test_a_file_that_was_cut_short_is_an_error(tmp_path):
    file = SpillFile(tmp_path / "rows", np.int16)
    file.append(np.int16([1, 2]))
    file.path.write_bytes(b"\1\0")
    with pytest.raises(ResourceError, match="cut short"):
        file.read(0, 2)
