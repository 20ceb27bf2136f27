"""Tests against the real trainers, run by `make test-consumers`.

`test_graphbolt*.py` run in the DGL environment, and `test_pyg*.py` in the PyG one.
"""

import os

import pytest

from tests.exporting.trainer_data import Datasets

# Without it, DGL writes its choice of backend to the user's home folder.
os.environ["DGLBACKEND"] = "pytorch"


def pytest_configure(config):
    # What the trainers' own code sets off is not ours to fix. Any other warning fails a test.
    for category in ("DeprecationWarning", "FutureWarning"):
        config.addinivalue_line("filterwarnings", f"ignore::{category}")
    for message in ("The given NumPy array is not writable", "To copy construct from a tensor"):
        config.addinivalue_line("filterwarnings", f"ignore:{message}:UserWarning:(ogb|dgl).*")


@pytest.fixture(scope="session")
def datasets(tmp_path_factory):
    return Datasets(tmp_path_factory.mktemp("datasets"))
