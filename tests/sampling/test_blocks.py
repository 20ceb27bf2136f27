"""What blocks hold, on every implementation."""

import gc
import weakref
from collections import Counter

import numpy as np
import pytest

from graphprep.runtime.errors import InputError
from graphprep.sampling.blocks import Sampler, sample_blocks
from graphprep.sampling.device import open_device
from graphprep.sampling.originals import original_edges, original_nodes
from tests.sampling.checks import as_lists, assert_same_blocks, host_blocks
from tests.sampling.datasets import (
    CITES,
    EDGE,
    WRITES,
    WRITTEN,
    write_dataset,
    write_example,
    write_library,
    write_plain,
)

FANOUTS = [
    [0], [-1, -1], [1, 0, 2], [5, 3], [150], [10**12],
    [{WRITES: 2, CITES: 3, WRITTEN: 1}, 4], [{CITES: -1}, {WRITES: 100, WRITTEN: 0}],
]  # fmt: skip
RULES = [
    {"fanouts": fanouts, "replace": replace, "weights": weights}
    for fanouts in FANOUTS
    for replace in (False, True)
    for weights in (None, "weight")
    if not (replace and fanouts == [10**12])
]
SEEDS = [0, 199, 17, 1, 17, 60, 2]


def allowed_positions(dataset, node, edge_type, weights):
    graph = dataset.graph
    for position in range(graph.indptr[node], graph.indptr[node + 1]):
        name = dataset.edge_types[graph.type_per_edge[position]]
        has_weight = not weights or dataset.edge_data[name][weights][graph.edge_ids[position]] > 0
        if has_weight and edge_type in (None, name):
            yield position


def check_block(dataset, block, dst, fanout, replace, weights):
    """The documented rules, in plain Python."""
    assert block.dst_nodes.tolist() == dst
    nodes = list(dst)
    for place, node in enumerate(dst):
        picks = block.edge_positions[block.indptr[place] : block.indptr[place + 1]].tolist()
        expected = 0
        for edge_type, size in fanout.items() if isinstance(fanout, dict) else [(None, fanout)]:
            allowed = list(allowed_positions(dataset, node, edge_type, weights))
            mine = [position for position in picks if position in allowed]
            if replace and size > 0:
                assert len(mine) == (size if allowed else 0)
            elif size < 0 or size >= len(allowed):
                assert mine == allowed
            else:
                assert len(set(mine)) == len(mine) == size
            expected += len(mine)
        assert len(picks) == expected
    sources = dataset.graph.indices[block.edge_positions].tolist()
    nodes += [source for source in dict.fromkeys(sources) if source not in dst]
    assert block.src_nodes.tolist() == nodes
    assert block.indices.tolist() == [nodes.index(source) for source in sources]
    assert block.indptr[-1] == len(sources)


def test_the_documented_example(tmp_path, device):
    dataset = write_example(tmp_path)
    outer, inner = sample_blocks(dataset, [3], fanouts=[-1, -1], device=device)
    assert as_lists(outer) == {
        "src_nodes": [3, 0, 1],
        "dst_nodes": [3, 0, 1],
        "indptr": [0, 2, 2, 3],
        "indices": [1, 2, 1],
        "edge_positions": [2, 3, 0],
    }
    assert as_lists(inner) == {
        "src_nodes": [3, 0, 1],
        "dst_nodes": [3],
        "indptr": [0, 2],
        "indices": [1, 2],
        "edge_positions": [2, 3],
    }


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_blocks_follow_the_rules(library, rule):
    blocks = sample_blocks(library, SEEDS, node_type="paper", **rule)
    dst = [library.num_nodes("author") + seed for seed in SEEDS]
    for block, fanout in zip(reversed(blocks), rule["fanouts"], strict=True):
        check_block(library, block, dst, fanout, rule["replace"], rule["weights"])
        dst = block.src_nodes.tolist()


def test_cuda_kernels_equal_their_twins_under_every_rule(library_of_each_dtype, cuda):
    for number, rule in enumerate(RULES):
        options = {"node_type": "paper", "seed": 2**63 - 1, "epoch": 3, "batch": number, **rule}
        assert_same_blocks(
            sample_blocks(library_of_each_dtype, SEEDS, device=cuda, **options),
            sample_blocks(library_of_each_dtype, SEEDS, **options),
        )


def test_stored_dtypes_do_not_change_the_draws(library_of_each_dtype, tmp_path):
    narrow = write_library(tmp_path / "narrow")
    options = {"node_type": "paper", "fanouts": [{WRITES: 2, CITES: 3}, 4]}
    blocks = sample_blocks(library_of_each_dtype, SEEDS, **options)
    expected = sample_blocks(narrow, SEEDS, **options)
    assert list(map(as_lists, blocks)) == list(map(as_lists, expected))
    assert blocks[0].src_nodes.dtype == library_of_each_dtype.graph.indices.dtype


def test_batches_sampled_together_equal_those_sampled_alone(library, device):
    rng = np.random.default_rng(0)
    sizes = [0, 0, *rng.integers(0, 30, 70), 0]
    batches = {3 * b: rng.integers(0, 70, size, np.int32) for b, size in enumerate(sizes)}
    sampler = Sampler(library, open_device(device), [3, 2], seed=5, threads=3)
    for (b, seeds), blocks in zip(batches.items(), sampler.sample(batches, 2), strict=True):
        options = {"fanouts": [3, 2], "node_type": "author", "seed": 5, "epoch": 2, "batch": b}
        assert_same_blocks(blocks, sample_blocks(library, seeds, **options))


def test_contended_relabelling_equals_the_twin(tmp_path, cuda):
    rng = np.random.default_rng(1)
    hubs = (20_000 * rng.random(300_000) ** 5).astype(np.int64)
    dataset = write_plain(tmp_path, 20_000, hubs, rng.integers(0, 20_000, len(hubs)))
    options = {"seeds": np.arange(1024), "fanouts": [15, 10, 5]}
    assert_same_blocks(
        sample_blocks(dataset, device=cuda, **options), sample_blocks(dataset, **options)
    )


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint32", "int64", "uint64", ">i4"])
def test_seeds_of_any_integer_dtype(library, dtype):
    # With the type's offset of 70, ID 127 no longer fits in an int8.
    options = {"fanouts": [3, 3], "node_type": "paper"}
    assert_same_blocks(
        sample_blocks(library, np.array([127, 0, 5], dtype), **options),
        sample_blocks(library, [127, 0, 5], **options),
    )


def test_a_block_s_nodes_can_seed_another(tmp_path, device):
    dataset = write_example(tmp_path)
    outer, inner = sample_blocks(dataset, [3], fanouts=[-1, -1], device=device)
    again = sample_blocks(dataset, inner.src_nodes, fanouts=[-1], device=device)
    assert_same_blocks(again, [outer])


def test_repeated_seeds_stay_repeated_with_the_same_edges(tmp_path, device):
    dataset = write_plain(tmp_path, 50, range(50), [0] * 49 + [1])
    (block,) = host_blocks(dataset, [0, 49, 1, 0, 49], fanouts=[4], device=device)
    assert block.dst_nodes.tolist() == [0, 49, 1, 0, 49]
    assert block.indptr.tolist() == [0, 4, 4, 5, 9, 9]
    assert block.edge_positions[:4].tolist() == block.edge_positions[5:].tolist()
    assert block.indices[4] == 1


@pytest.mark.parametrize(("count", "seeds"), [(0, []), (3, []), (3, [2, 0])])
def test_graphs_without_edges(tmp_path, device, count, seeds):
    dataset = write_plain(tmp_path, count, [], [])
    for block in sample_blocks(dataset, seeds, fanouts=[2, -1], replace=True, device=device):
        assert as_lists(block) == {
            "src_nodes": seeds,
            "dst_nodes": seeds,
            "indptr": [0] * (len(seeds) + 1),
            "indices": [],
            "edge_positions": [],
        }


def test_blocks_map_back_to_the_source_s_ids_types_and_rows(tmp_path, device):
    edges = {WRITES: ([1, 0, 1, 0], [2, 2, 0, 0]), CITES: ([1, 0, 2], [2, 2, 0])}
    nodes = {"author": 2, "editor": 0, "paper": 3}
    dataset = write_dataset(tmp_path, nodes, edges, reverse={WRITTEN: WRITES})
    edges[WRITTEN] = edges[WRITES][::-1]
    block = sample_blocks(dataset, [2], fanouts=[-1, -1], node_type="paper", device=device)[0]
    node_types, ids = original_nodes(dataset, block.src_nodes)
    edge_types, rows = original_edges(dataset, block.edge_positions)
    block = block.to_host()
    dst = np.repeat(np.arange(len(block.dst_nodes)), np.diff(block.indptr))
    for u, v, edge_type, row in zip(block.indices, dst, edge_types, rows, strict=True):
        name = dataset.edge_types[edge_type]
        assert name.split(":")[::2] == [dataset.node_types[node_types[end]] for end in (u, v)]
        assert (ids[u], ids[v]) == (edges[name][0][row], edges[name][1][row])
    assert Counter(edge_types.tolist()) == {0: 4, 1: 3, 2: 4}


def test_edge_rows_are_none_without_edge_ids(tmp_path):
    dataset = write_example(tmp_path, damage=lambda graph: graph.pop("edge_ids"))
    types, rows = original_edges(dataset, [3, 0])
    assert (types.tolist(), rows) == ([0, 0], None)


def test_a_type_without_the_weight_column_weighs_one(tmp_path):
    dataset = write_library(tmp_path, edge_data={(CITES, "mask"): np.zeros(1500, bool)})
    options = {"seeds": SEEDS, "node_type": "paper"}
    assert_same_blocks(
        sample_blocks(dataset, fanouts=[-1], weights="mask", **options),
        sample_blocks(dataset, fanouts=[{WRITES: -1}], **options),
    )


def test_sampling_does_not_keep_a_dataset_alive(tmp_path, device):
    dataset = write_example(tmp_path)
    sample_blocks(dataset, [3], fanouts=[1], device=device)
    reference = weakref.ref(dataset)
    del dataset
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": [200]}, "ID 200 is out of range: paper has 200"),
        ({"seeds": [-1]}, "ID -1 is out of range"),
        ({"seeds": [2**32 + 1]}, "out of range"),
        ({"seeds": [1.0]}, "must be integers"),
        ({"seeds": [True]}, "must be integers"),
        ({"seeds": [[1]]}, "flat list"),
        ({"seeds": [1, [2]]}, "flat list"),
        ({"seeds": 1}, "flat list"),
        ({"node_type": None}, "a node type is needed; there are: author, paper, venue"),
        ({"node_type": "book"}, "'book' is not a node type"),
        ({"fanouts": []}, "at least one hop"),
        ({"fanouts": 5}, "must be a list"),
        ({"fanouts": {CITES: 5}}, "must be a list"),
        ({"fanouts": [-2]}, "at least -1"),
        ({"fanouts": [1.5]}, "must be an integer"),
        ({"fanouts": [{"cites": 1}]}, "'cites' is not a type of edge"),
        ({"fanouts": [2**40], "replace": True}, "at most"),
        ({"weights": "cost"}, "'cost' is not an edge column; there are: weight"),
        ({"seed": -1}, "seed must be at least 0"),
        ({"epoch": 2**64}, "epoch must be at most"),
        ({"batch": None}, "batch must be an integer"),
        ({"device": "tpu"}, "'tpu' is not a device"),
    ],
)
def test_bad_options(library, options, message):
    with pytest.raises(InputError, match=message):
        sample_blocks(library, **({"seeds": [0], "fanouts": [1], "node_type": "paper"} | options))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1, -0.5, 1], "row 2: a weight must be finite and not negative, but is -0.5"),
        ([1, np.nan, 1, 1], "row 1: .* but is nan"),
        ([np.inf, 1, 1, 1], "row 0: .* but is inf"),
        (np.ones((4, 2)), "one number an edge"),
    ],
)
def test_bad_weights(tmp_path, weights, message):
    dataset = write_example(tmp_path, edge_data={(EDGE, "w"): weights})
    with pytest.raises(InputError, match=message):
        sample_blocks(dataset, [3], fanouts=[1], weights="w")
