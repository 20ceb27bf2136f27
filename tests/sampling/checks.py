"""Assertions that several test files share."""

import numpy as np

from graphprep.sampling.blocks import sample_blocks
from graphprep.sampling.device import to_host


def host_blocks(dataset, seeds, **options):
    return [block.to_host() for block in sample_blocks(dataset, seeds, **options)]


def as_lists(block):
    return {name: to_host(array).tolist() for name, array in vars(block).items()}


def assert_same(array, other):
    np.testing.assert_array_equal(to_host(array), to_host(other), strict=True)


def assert_same_blocks(blocks, others):
    for block, other in zip(blocks, others, strict=True):
        for name, array in vars(block).items():
            assert_same(array, getattr(other, name))
