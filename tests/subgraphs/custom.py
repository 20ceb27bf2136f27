"""Selectors as another package would write them."""

import numpy as np


class Downstream:
    """From every ninth node, out along edges at even positions and in along every third source."""

    max_hops = 3

    def __init__(self, dataset):
        pass

    def starts(self, nodes):
        return nodes % 9 == 0

    def grows_out(self, edges):
        return edges.positions % 2 == 0

    def grows_in(self, edges):
        return (edges.sources % 3 == 0) & (edges.hop > 1)


class Unbounded:
    def __init__(self, dataset):
        self.cites = dataset.edge_types.index("paper:cites:paper")

    def starts(self, nodes):
        return nodes % 5 == 0

    def grows_out(self, edges):
        return edges.types == self.cites

    def keeps(self, sizes):
        return sizes > 1


class Answering:
    """Gives `answer(nodes)`, whatever that is."""

    def __init__(self, answer):
        self.starts = answer


def numbers(dataset):
    return Answering(np.asarray)


def too_few(dataset):
    return Answering(lambda nodes: nodes[1:] > 0)


def meddling(dataset):
    return Answering(lambda nodes: nodes.fill(-1))


def failing(dataset):
    return dataset.node_data["nothing"]


def no_selector(dataset):
    return 3
