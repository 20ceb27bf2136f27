"""Edge positions beyond 32 bits, in a sparse file that takes no room on disk."""

import numpy as np
import pytest

from graphprep.sampling.cuda import Gpu, Pinned
from graphprep.sampling.device import to_host
from graphprep.sampling.walks import random_walks
from graphprep.store.dataset import Graph
from tests.sampling.checks import host_blocks
from tests.sampling.datasets import write_plain

HUB_EDGES = 2**33


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_hub_of_eight_billion_edges_and_the_column_after_it(
    tmp_path, monkeypatch, request, device
):
    if device == "cuda":
        request.getfixturevalue("emulated")
        # The emulation can read the mapping itself, and so needs no copy of 32 GiB.
        monkeypatch.setattr(Gpu, "hold", lambda _, values: Pinned(values.ctypes.data, values))
    indices = np.memmap(tmp_path / "indices", np.int32, "w+", shape=HUB_EDGES + 2)
    (tmp_path / "indices").unlink()
    indices[-2:] = 2, 0
    dataset = write_plain(tmp_path, 3, [], [])
    indptr = np.array([0, HUB_EDGES, HUB_EDGES + 2, HUB_EDGES + 2])
    dataset.graph = Graph(indptr, indices, dataset.graph.node_type_offset, None, None)

    (block,) = host_blocks(dataset, [1, 0], fanouts=[20], device=device)
    assert block.src_nodes.tolist() == [1, 0, 2]
    assert block.edge_positions[:2].tolist() == [HUB_EDGES, HUB_EDGES + 1]
    assert 2**32 < block.edge_positions[2:].max() < HUB_EDGES
    walks = to_host(random_walks(dataset, [1] * 20, length=1, device=device))
    assert set(walks[:, 1].tolist()) == {0, 2}
