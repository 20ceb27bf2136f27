"""Peak resident memory of real processes, each with a cold JIT, at the least budget."""

import json
import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import torch
from pyarrow import parquet

import graphprep
from graphprep.runtime.budget import available_memory, plan_budget
from graphprep.runtime.sizes import GIB, MIB, parse_size
from tests.raw_data import save_npy

HUB_EDGES, PAPERS = 30_000_000, 4_000_000

# Sampling is left out, because the budget does not cover the pages that it maps.
MEASURED = """
import json, re, sys, graphprep
from graphprep.validation import run, sampling_run
run.sampling_run = lambda *_, **__: sampling_run.SamplingRun(device="none")
command, arguments, options = json.loads(sys.argv[1])
result = getattr(graphprep, command)(*arguments, memory="512MiB", **options)
assert getattr(result, "ok", True), result
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def peak_bytes(cache, command, *arguments, **options):
    call = json.dumps([command, arguments, options], default=str)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    done = subprocess.run(
        [sys.executable, "-c", MEASURED, call], capture_output=True, text=True, env=environment
    )
    assert done.returncode == 0, done.stderr
    return int(done.stdout) * 1024


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    "options",
    [{"edge_ids": True, "reverse_edges": True, "threads": 2}, {"dedup": True, "threads": 64}],
    ids=["ids", "dedup"],
)
def test_a_hub_of_30_million_edges_fits_in_512_mib(tmp_path, mag240m, out, options):
    sources = np.random.default_rng(0).integers(0, PAPERS, HUB_EDGES, np.int32)
    save_npy(
        mag240m / "processed/paper___cites___paper/edge_index.npy",
        [sources, np.full_like(sources, 7)],
    )
    for name, row in {"feat": (32,), "label": (), "year": ()}.items():
        save_npy(mag240m / f"processed/paper/node_{name}.npy", np.zeros((PAPERS, *row), "f2"))
    torch.save({"paper": PAPERS, "author": 3, "institution": 2}, mag240m / "meta.pt")

    cache = tmp_path / "jit"
    assert peak_bytes(cache, "convert", "mag240m", out, raw=mag240m, **options) < 512 * MIB
    assert (
        peak_bytes(cache, "validate", out, raw=mag240m, device="cpu", threads=options["threads"])
        < 512 * MIB
    )

    graph = graphprep.load(out).graph
    hub = graph.indices[graph.indptr[5 + 7] : graph.indptr[5 + 8]] - 5
    expected = np.bincount(sources, minlength=PAPERS)
    expected[7] *= 2  # the loops' reverses
    np.testing.assert_array_equal(
        np.bincount(hub), expected > 0 if "dedup" in options else expected
    )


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


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_ids_of_260_mib_fit_in_512_mib_beside_the_interpreter(tmp_path, out):
    nodes = 750_000
    numbers = pa.array(np.random.default_rng(0).permutation(nodes)).cast(pa.string())
    ids = pc.binary_join_element_wise("https://example.org/" + "long/" * 70, numbers, "")
    parquet.write_table(pa.table({"src": ids[:-1], "dst": ids[1:]}), tmp_path / "path.parquet")
    assert ids.nbytes > 260 * MIB
    assert peak_bytes(tmp_path / "cache", "convert", tmp_path / "path.parquet", out) < 512 * MIB
    dataset = graphprep.load(out)
    assert np.array_equal(dataset.graph.indices, np.arange(nodes - 1))
    assert dataset.original_ids()[-1] == ids[-1].as_py()
