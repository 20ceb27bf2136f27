import shutil
import sys

import pytest

from graphprep.runtime.errors import ResourceError
from graphprep.sampling.device import resolve_device
from tests.sampling.datasets import DTYPES, write_library
from tests.sampling.emulation import EmulatedCupy

CUDA_BACKENDS = ["emulated", pytest.param("gpu", marks=pytest.mark.gpu)]


@pytest.fixture
def short_bias_check():
    """Overrides the suite's, because here the sampler is what is tested."""


@pytest.fixture
def emulated(monkeypatch):
    """Makes the device "cuda" run on the g++ emulation."""
    if not shutil.which("g++"):
        pytest.skip("the emulation needs g++")
    cupy = EmulatedCupy()
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    return cupy


@pytest.fixture
def gpu():
    try:
        resolve_device("cuda")
    except ResourceError as error:
        pytest.skip(error.cause)
    # Inside CuPy's memory pool, compute-sanitizer could not see where an array ends.
    cuda = sys.modules["cupy"].cuda
    pooled = cuda.get_allocator()
    cuda.set_allocator(None)
    yield
    cuda.set_allocator(pooled)


@pytest.fixture(params=CUDA_BACKENDS)
def cuda(request):
    request.getfixturevalue(request.param)
    return "cuda"


@pytest.fixture(params=["cpu", *CUDA_BACKENDS])
def device(request):
    """Runs a test on every implementation: this is the conformance suite."""
    if request.param == "cpu":
        return "cpu"
    request.getfixturevalue(request.param)
    return "cuda"


@pytest.fixture
def library(tmp_path):
    return write_library(tmp_path / "library")


@pytest.fixture(params=DTYPES, ids="-".join)
def library_of_each_dtype(request, tmp_path):
    return write_library(tmp_path / "library", dtypes=request.param)
