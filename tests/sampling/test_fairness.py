"""Chi-square tests over whole combinations of neighbours, and proof that they catch bias."""

import math
from collections import Counter
from itertools import combinations, permutations, product

import numpy as np
import pytest
from scipy.stats import chisquare

from graphprep.sampling import cuda as cuda_module
from graphprep.sampling.device import to_host
from graphprep.sampling.walks import random_walks
from tests.sampling.checks import host_blocks
from tests.sampling.datasets import EDGE, NODE, write_dataset, write_plain

# The draws are fixed, so no test is flaky; a new generator would fail one by chance this seldom.
SIGNIFICANCE = 1e-6
PAIRS = list(combinations(range(4), 2))
AXES = ["seed", "epoch", "batch", "hop", "node"]


def star_edges(centres, degree):
    """Each centre is pointed at by the same `degree` leaves, which follow the centres."""
    return np.tile(centres + np.arange(degree), centres), np.repeat(np.arange(centres), degree)


def write_stars(folder, centres, degree, weights=None):
    data = None if weights is None else {(EDGE, "w"): np.tile(weights, centres)}
    return write_plain(folder, centres + degree, *star_edges(centres, degree), edge_data=data)


def picks_of_centres(dataset, degree, fanout, device, **options):
    """A row for each centre: which of its edges were picked."""
    centres = dataset.graph.num_edges // degree
    (block,) = host_blocks(dataset, range(centres), fanouts=[fanout], device=device, **options)
    return block.edge_positions.reshape(centres, -1) % degree


def as_sets(picks):
    return [tuple(sorted(row)) for row in np.asarray(picks).tolist()]


def p_value(outcomes, chances):
    """`chances` gives each possible outcome's weight, or lists equally likely ones."""
    chances = chances if isinstance(chances, dict) else dict.fromkeys(chances, 1)
    counts = Counter(outcomes)
    if not counts.keys() <= chances.keys():
        return 0.0
    expected = np.array(list(chances.values())) * len(outcomes) / sum(chances.values())
    assert expected.min() >= 5, "too few samples for a chi-square test"
    return chisquare([counts[outcome] for outcome in chances], expected).pvalue


def pairs_along(axis, folder, device, count=600):
    """Two of four edges, `count` times, with only `axis` changing."""
    dataset = write_stars(folder, count if axis == "node" else 1, 4)
    if axis == "node":
        return as_sets(picks_of_centres(dataset, 4, 2, device))
    if axis == "hop":
        blocks = host_blocks(dataset, [0], fanouts=[2] * count, device=device)
        return as_sets([block.edge_positions for block in blocks])
    return as_sets([picks_of_centres(dataset, 4, 2, device, **{axis: n})[0] for n in range(count)])


def p_value_of_six_pairs(folder, device):
    return p_value(pairs_along("node", folder, device), PAIRS)


def p_value_with_replacement(folder, device):
    picks = picks_of_centres(write_stars(folder, 2000, 4), 4, 2, device, replace=True)
    return p_value(list(map(tuple, picks.tolist())), product(range(4), repeat=2))


def p_value_of_large_fanouts(folder, device):
    """32 of 34 takes the scan, not Floyd's algorithm. The outcome is the pair left out."""
    picks = picks_of_centres(write_stars(folder, 6000, 34), 34, 32, device)
    left_out = as_sets([list(set(range(34)) - set(row)) for row in picks.tolist()])
    return p_value(left_out, combinations(range(34), 2))


def p_value_of_weights(folder, device, scale=1.0):
    """Edges are drawn one by one, each in proportion to its share of the weight that is left."""
    weights = np.array([1, 0, 2, 3, 4, 0, 2])
    chances = Counter()
    for order in permutations(np.flatnonzero(weights).tolist(), 3):
        drawn = weights[list(order)]
        left = weights.sum() - drawn.cumsum() + drawn
        chances[tuple(sorted(order))] += math.prod(drawn / left)
    dataset = write_stars(folder, 4000, 7, weights * scale)
    return p_value(as_sets(picks_of_centres(dataset, 7, 3, device, weights="w")), chances)


def p_value_of_walks(folder, device):
    dataset = write_plain(folder, 3, *zip(*product(range(3), repeat=2), strict=True))
    walks = to_host(random_walks(dataset, [0] * 2000, length=3, device=device))
    return p_value(list(map(tuple, walks[:, 1:].tolist())), product(range(3), repeat=3))


# Each test, with an edit of the CUDA source that puts the draw it tests off by one.
OFF_BY_ONE = {
    p_value_of_six_pairs: ("draw(key, n, newest + 1)", "draw(key, n, newest)"),
    p_value_with_replacement: ("draw(key, n, degree)", "draw(key, n, degree - 1)"),
    p_value_of_large_fanouts: ("degree - seen) < size - n", "degree - seen) <= size - n"),
    p_value_of_weights: ("start, middle) <= point", "start, middle - 1) <= point"),
    p_value_of_walks: ("step, stop - start)", "step, stop - start - 1)"),
}


@pytest.mark.parametrize("axis", AXES)
def test_all_six_pairs_are_equally_likely_and_independent(tmp_path, device, axis):
    pairs = pairs_along(axis, tmp_path, device)
    assert p_value(pairs, PAIRS) > SIGNIFICANCE
    neighbours = list(zip(pairs[::2], pairs[1::2], strict=True))
    assert p_value(neighbours, product(PAIRS, repeat=2)) > SIGNIFICANCE


@pytest.mark.parametrize("test", OFF_BY_ONE)
def test_every_way_of_drawing_is_fair(tmp_path, device, test):
    assert test(tmp_path, device) > SIGNIFICANCE


@pytest.mark.parametrize("test", OFF_BY_ONE)
def test_a_sampler_off_by_one_fails(tmp_path, emulated, monkeypatch, test):
    right, wrong = OFF_BY_ONE[test]
    source = cuda_module.kernel_source(cuda_module.Variant())
    assert source.count(right) == 1
    monkeypatch.setattr(cuda_module, "kernel_source", lambda _: source.replace(right, wrong))
    assert test(tmp_path, "cuda") < SIGNIFICANCE**2


@pytest.mark.parametrize("scale", [5e-324, 1e-30, 4e307])
def test_the_scale_of_weights_does_not_matter(tmp_path, scale):
    assert p_value_of_weights(tmp_path, "cpu", scale) > SIGNIFICANCE


def test_a_tiny_weight_beside_a_huge_one_is_not_zero(tmp_path, device):
    dataset = write_stars(tmp_path, 50, 3, [1e-300, 0, 1e300])
    assert set(as_sets(picks_of_centres(dataset, 3, 2, device, weights="w"))) == {(0, 2)}


def test_weights_with_replacement(tmp_path, device):
    dataset = write_stars(tmp_path, 3000, 4, np.array([1, 2, 0, 5], np.uint8))
    picks = picks_of_centres(dataset, 4, 2, device, weights="w", replace=True)
    weights = {0: 1, 1: 2, 3: 5}
    chances = {(a, b): weights[a] * weights[b] for a, b in product(weights, repeat=2)}
    assert p_value(list(map(tuple, picks.tolist())), chances) > SIGNIFICANCE


def test_edge_types_draw_independently_and_share_a_total_fanout_fairly(tmp_path, device):
    edges = dict.fromkeys(["node:a:node", "node:b:node"], star_edges(2000, 4))
    dataset = write_dataset(tmp_path, {NODE: 2004}, edges)
    by_type = picks_of_centres(dataset, 8, dict.fromkeys(edges, 2), device)
    both = list(zip(as_sets(by_type[:, :2]), as_sets(by_type[:, 2:] - 4), strict=True))
    assert p_value(both, product(PAIRS, repeat=2)) > SIGNIFICANCE
    in_total = as_sets(picks_of_centres(dataset, 8, 2, device))
    assert p_value(in_total, combinations(range(8), 2)) > SIGNIFICANCE
