"""A damaged graph gets an error, and no kernel follows a bad value out of bounds."""

import numpy as np
import pytest

from graphprep.runtime.errors import InputError
from graphprep.sampling.blocks import sample_blocks
from graphprep.sampling.walks import random_walks
from tests.sampling.checks import host_blocks
from tests.sampling.datasets import CITES, EDGE, write_example, write_library

HUGE = 2**31 - 1


def setting(name, place, value):
    return lambda graph: graph[name].__setitem__(place, value)


def replacing(name, change):
    return lambda graph: graph.update({name: change(graph[name])})


# The example has indptr [0, 0, 1, 2, 4] and indices [0, 0, 0, 1].
DAMAGE = {
    "indptr beyond the edges": (setting("indptr", 4, HUGE), "indptr gives node 3"),
    "indptr one too far": (setting("indptr", 4, 5), "indptr gives node 3"),
    "negative indptr": (setting("indptr", 3, -HUGE), "indptr gives node 3"),
    "descending indptr": (setting("indptr", 4, 1), "indptr gives node 3"),
    "indptr of the second hop": (setting("indptr", 0, -1), "indptr gives node 0"),
    "index beyond the nodes": (setting("indices", 3, HUGE), "does not exist at position 3"),
    "index one too high": (setting("indices", 2, 4), "does not exist at position 2"),
    "negative index": (setting("indices", 2, -1), "does not exist at position 2"),
    "short indptr": (replacing("indptr", lambda a: a[:-1]), r"indptr is int32 of shape \(4,\)"),
    "float indices": (replacing("indices", np.float32), "indices is float32"),
    "matrix of indices": (replacing("indices", lambda a: a[:, None]), r"shape \(4, 1\)"),
    "wrong type offsets": (setting("node_type_offset", 0, 9), "node_type_offset differs"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_blocks_and_walks_name_the_damage(tmp_path, device, kind):
    damage, message = DAMAGE[kind]
    dataset = write_example(tmp_path, damage=damage)
    with pytest.raises(InputError, match=f"the graph is damaged: .*{message}"):
        sample_blocks(dataset, [3], fanouts=[-1, -1], device=device)
    with pytest.raises(InputError, match=f"the graph is damaged: .*{message}"):
        random_walks(dataset, [3] * 64, length=3, device=device)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (setting("type_per_edge", slice(None), 3), "a type that does not exist"),
        (replacing("type_per_edge", lambda a: a[:-1]), "type_per_edge is uint8 of shape"),
        (lambda graph: graph.pop("type_per_edge"), "no type_per_edge"),
    ],
)
def test_damaged_edge_types(tmp_path, device, damage, message):
    dataset = write_library(tmp_path, damage=damage)
    with pytest.raises(InputError, match=message):
        sample_blocks(dataset, [0], fanouts=[{CITES: 2}], node_type="paper", device=device)


def test_unsorted_edge_types_still_give_edges_of_the_node(tmp_path, device):
    shuffle = replacing("type_per_edge", np.random.default_rng(0).permutation)
    dataset = write_library(tmp_path, damage=shuffle)
    fanouts = [dict.fromkeys(dataset.edge_types, 2)]
    (block,) = host_blocks(dataset, range(200), fanouts=fanouts, node_type="paper", device=device)
    owners = np.searchsorted(dataset.graph.indptr, block.edge_positions, side="right") - 1
    assert owners.tolist() == np.repeat(block.dst_nodes, np.diff(block.indptr)).tolist()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (setting("edge_ids", 1, 4), "edge_ids names a row"),
        (setting("edge_ids", 1, -1), "edge_ids names a row"),
        (lambda graph: graph.pop("edge_ids"), "no edge_ids"),
        (setting("indptr", 1, HUGE), "indptr does not ascend"),
        (setting("indptr", 4, 3), "indptr does not ascend"),
    ],
)
def test_damage_that_only_weights_meet(tmp_path, damage, message):
    dataset = write_example(tmp_path, damage=damage, edge_data={(EDGE, "w"): np.ones(4)})
    with pytest.raises(InputError, match=message):
        sample_blocks(dataset, [3], fanouts=[1], weights="w")
