"""Sizes as users write them, and the memory that a run may take by default."""

import pytest

from graphprep.runtime.budget import available_memory, plan_budget
from graphprep.runtime.sizes import GIB, parse_size


@pytest.mark.parametrize(
    ("text", "size"),
    [("512MiB", 2**29), ("2g", 2**31), ("1.5 GiB", 3 * 2**29), ("2GB", 2 * 10**9), ("4096", 4096)],
)
def test_sizes(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize(
    ("membership", "file"),
    [
        ("0::/jobs/mine", "jobs/memory.max"),
        ("4:memory:/jobs/mine", "memory/jobs/mine/memory.limit_in_bytes"),
    ],
)
def test_a_cgroup_limit_is_found(tmp_path, membership, file):
    for path, text in {
        "proc/self/cgroup": membership,
        f"sys/fs/cgroup/{file}": str(GIB),
        "sys/fs/cgroup/memory.max": "max",
    }.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text + "\n")
    assert available_memory(tmp_path) == GIB


def test_the_default_is_half_of_what_is_available(monkeypatch):
    monkeypatch.setattr("graphprep.runtime.budget.available_memory", lambda: 6 * GIB)
    assert plan_budget(None, 2) == plan_budget("3GiB", 2)
