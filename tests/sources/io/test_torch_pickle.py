"""`.pt` files that real torch wrote, read without it."""

import collections
import io
import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from graphprep.runtime.errors import InputError, LimitError
from graphprep.sources.io.torch_pickle import memory_needed, read_pt
from graphprep.sources.io.tree import File
from graphprep.sources.ogb.folders import open_tree
from tests.raw_data import real


def saved(value, zipped, protocol=2):
    buffer = io.BytesIO()
    torch.save(value, buffer, pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)
    return buffer.getvalue()


def read(content, memory=2**30):
    return read_pt(File("x.pt", len(content), lambda: io.BytesIO(content)), memory)


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("zipped", [False, True])
def test_arrays_tensors_and_scalars(zipped, protocol):
    base = torch.arange(24).reshape(4, 6)
    values = {
        "numpy": np.arange(300),
        "fortran": np.asfortranarray(np.arange(6.0).reshape(2, 3)),
        "big-endian": np.arange(3, dtype=">i4"),
        "empty": np.array([], int),
        "names": np.array(["drug", "protein"]),
        "scalar": np.int64(7),
        "view": base[1:, ::2].t(),
        "shared": base,
        "half": torch.ones(2, dtype=torch.float16),
        "no rows": torch.empty((0, 2)),
        "list": [1, 2],
    }
    found = read(saved(collections.OrderedDict(values), zipped, protocol))
    assert list(found) == list(values)
    for name, value in values.items():
        np.testing.assert_array_equal(found[name], np.asarray(value))
        assert np.asarray(found[name]).dtype.name == np.asarray(value).dtype.name


@pytest.mark.parametrize("zipped", [False, True])
def test_code_in_a_pickle_never_runs(tmp_path, zipped):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(InputError, match=r"x\.pt: .*mkdir, which is not allowed"):
        read(saved({"train": MakesAFolder()}, zipped))
    assert not (tmp_path / "ran").exists()
    with pytest.raises(InputError, match="arrays of object are not allowed"):
        read(saved(np.array([{}, []], object), zipped))


@pytest.mark.parametrize("zipped", [False, True])
def test_a_file_cut_anywhere_is_refused(zipped):
    content = saved({"a": np.arange(3), "b": torch.arange(5)}, zipped)
    for length in range(0, len(content), 3):
        with pytest.raises(InputError, match=r"x\.pt"):
            read(content[:length])


def test_a_pickle_beyond_the_budget_says_what_it_needs():
    with pytest.raises(LimitError, match=r"needs up to [\d.]+ MiB to decode\nUse --memory \d+MiB"):
        read(saved(np.arange(100_000), True), memory=2**20)


@pytest.mark.parametrize(
    ("name", "path"),
    [("ogbl_ddi", "split/target/valid.pt"), ("ogbl_ran1", "split/random/split_dict.pt")],
)
def test_real_files_equal_what_torch_loads(name, path):
    found = read_pt(open_tree(real(name), ())[path], 2**30)
    np.testing.assert_equal(found, torch.load(real(name) / path))


# Peak growth from reading a file and making arrays of its lists, as the readers of splits do.
MEASURED = """
import re, sys, numpy
from pathlib import Path
from graphprep.sources.io.torch_pickle import memory_needed, read_pt
from graphprep.sources.io.tree import folder_tree
def status(name):
    return 1024 * int(re.search(name + r":\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
path = Path(sys.argv[1])
file = folder_tree(path.parent, [path])[path.name]
needed, before = memory_needed(file), status("VmRSS")
values = read_pt(file, needed)
if isinstance(values, list):
    numpy.fromiter(map(hash, values), int)
print(needed, status("VmHWM") - before)
"""
_RNG, _COUNT = np.random.default_rng(0), 10**6
_LARGE = {
    "ints": lambda: _RNG.integers(2**17, size=_COUNT).tolist(),
    "shared strings": lambda: ["drug", "protein"] * _COUNT,
    "distinct strings": lambda: np.array(["drug", "protein"] * (_COUNT // 4)).tolist(),
    "array": lambda: _RNG.integers(2**62, size=_COUNT),
}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(("kind", "zipped"), [*((kind, False) for kind in _LARGE), ("ints", True)])
def test_the_stated_need_is_true_and_not_inflated(tmp_path, kind, zipped):
    (tmp_path / "x.pt").write_bytes(saved(_LARGE[kind](), zipped))
    output = subprocess.check_output([sys.executable, "-c", MEASURED, tmp_path / "x.pt"])
    needed, used = map(int, output.split())
    assert used <= needed <= 2 * used


@pytest.mark.parametrize("zipped", [False, True])
def test_array_bytes_count_five_times(zipped):
    content = saved({"a": np.arange(400_000), "b": torch.arange(400_000)}, zipped)
    needed = memory_needed(File("x.pt", len(content), lambda: io.BytesIO(content)))
    assert needed == pytest.approx(5 * len(content), rel=0.01)
