from itertools import pairwise

import numpy as np
import pytest

from graphprep.runtime.errors import InputError
from graphprep.sampling.device import is_on_gpu, to_host
from graphprep.sampling.originals import original_nodes
from graphprep.sampling.walks import random_walks, skip_gram_pairs
from tests.sampling.checks import assert_same
from tests.sampling.datasets import CITES, EDGE, WRITES, WRITTEN, write_example, write_plain

METAPATHS = [None, [CITES], [WRITES, WRITTEN], [CITES, WRITES, WRITTEN]]


def sources_of(dataset, node, edge_type):
    graph = dataset.graph
    return [
        graph.indices[position]
        for position in range(graph.indptr[node], graph.indptr[node + 1])
        if edge_type in (None, dataset.edge_types[graph.type_per_edge[position]])
    ]


@pytest.mark.parametrize("metapath", [None, [EDGE]])
def test_walks_go_against_the_edges_and_pad_dead_ends(tmp_path, device, metapath):
    dataset = write_plain(tmp_path, 3, [0, 1], [1, 2])
    walks = random_walks(dataset, [2, 0], length=4, metapath=metapath, device=device)
    assert to_host(walks).tolist() == [[2, 1, 0, -1, -1], [0, -1, -1, -1, -1]]


@pytest.mark.parametrize("metapath", METAPATHS)
def test_every_step_is_an_edge_and_only_dead_ends_stop(library, metapath):
    walks = random_walks(library, range(200), length=7, node_type="paper", metapath=metapath)
    assert walks[:, 0].tolist() == list(range(70, 270))
    assert 0 < np.count_nonzero(walks[:, -1] < 0) < len(walks)
    for walk in walks.tolist():
        for step, (here, there) in enumerate(pairwise(walk)):
            edge_type = metapath and metapath[step % len(metapath)]
            sources = [] if here < 0 else sources_of(library, here, edge_type)
            assert there in (sources or [-1])


def test_cuda_kernels_equal_their_twins(library_of_each_dtype, cuda):
    for metapath in METAPATHS:
        options = {"length": 9, "node_type": "paper", "metapath": metapath, "seed": 4, "epoch": 1}
        starts = np.arange(700) % 200
        walks = random_walks(library_of_each_dtype, starts, device=cuda, first_walk=9, **options)
        expected = random_walks(library_of_each_dtype, starts, first_walk=9, **options)
        assert_same(walks, expected)
        pairs = skip_gram_pairs(walks, window=3)
        assert is_on_gpu(pairs)
        assert_same(pairs, skip_gram_pairs(expected, window=3))


def test_walks_depend_on_seed_epoch_and_number_but_not_on_how_starts_are_cut(library):
    def walks(count, **options):
        return random_walks(library, [0] * count, length=6, node_type="paper", **options)

    assert_same(walks(30), np.vstack([walks(10), walks(20, first_walk=10)]))
    for options in ({"seed": 1}, {"epoch": 1}, {"first_walk": 1}):
        assert not np.array_equal(walks(30), walks(30, **options))


def test_padding_survives_type_offsets(library, device):
    walks = random_walks(library, [199, 0], length=2, metapath=[WRITES, WRITTEN], device=device)
    types, ids = original_nodes(library, walks)
    assert types.tolist() == [[1, -1, -1], [1, 0, 1]]
    assert ids[0].tolist() == [199, -1, -1]
    assert (ids[1] + [70, 0, 70]).tolist() == to_host(walks)[1].tolist()
    with pytest.raises(InputError, match="ID -2 is out of range"):
        original_nodes(library, [-2])


def test_no_starts_and_no_steps(tmp_path, device):
    dataset = write_example(tmp_path)
    for starts, length in (([], 3), ([3, 1], 0)):
        walks = random_walks(dataset, starts, length=length, device=device)
        assert walks.shape == (len(starts), length + 1)
        assert skip_gram_pairs(walks, window=2).shape == (0, 2)


@pytest.mark.parametrize("window", [1, 2, 2**62])
def test_skip_gram_pairs_equal_a_plain_loop(window):
    walks = [[5, 6, 7, 5], [1, 2, -1, -1], [3, -1, -1, -1], [0, -1, 4, 9]]
    expected = [
        [centre, context]
        for walk in walks
        for i, centre in enumerate(walk)
        for j, context in enumerate(walk)
        if 0 < abs(i - j) <= window and centre >= 0 and context >= 0
    ]
    assert skip_gram_pairs(np.asfortranarray(walks), window=window).tolist() == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"length": -1}, "length must be at least 0"),
        ({"starts": [200]}, "out of range"),
        ({"metapath": []}, "list of edge types"),
        ({"metapath": CITES}, "list of edge types"),
        ({"metapath": ["cites"]}, "not a type of edge"),
        ({"metapath": [WRITTEN]}, "step 1 of the metapath is at paper, but .* points at author"),
        ({"metapath": [WRITES, CITES]}, "step 2 of the metapath is at author"),
        ({"metapath": [CITES, WRITES]}, "step 3 of the metapath is at author"),
    ],
)
def test_bad_walks(library, options, message):
    with pytest.raises(InputError, match=message):
        random_walks(library, **({"starts": [0], "length": 3, "node_type": "paper"} | options))


def test_a_metapath_walked_once_need_not_return(library):
    walks = random_walks(library, [0], length=1, metapath=[WRITES])
    assert original_nodes(library, walks)[0].tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("walks", "window", "message"),
    [([[1, 2]], 0, "at least 1"), ([1, 2], 1, "a matrix"), ([[1.0]], 1, "not float64")],
)
def test_bad_pairs(walks, window, message):
    with pytest.raises(InputError, match=message):
        skip_gram_pairs(walks, window=window)
