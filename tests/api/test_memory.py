"""Peak resident memory of real processes, each with a cold JIT, at the least budget."""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import torch
from pyarrow import parquet

import graphprep
from graphprep.runtime.sizes import MIB
from tests.memory import peak_bytes
from tests.raw_data import save_npy

HUB_EDGES, PAPERS = 30_000_000, 4_000_000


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
