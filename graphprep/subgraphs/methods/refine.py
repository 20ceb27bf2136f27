"""Passes that move single nodes: to cut fewer edges, and to balance the parts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphprep.runtime.dtypes import Array, edge_type_dtype
from graphprep.sampling.keys import derive, make_key
from graphprep.subgraphs.methods import kernels
from graphprep.subgraphs.methods.level import Level, node_spans
from graphprep.subgraphs.methods.loads import EDGES, NODES, TRAINING, limits, part_loads, uneven
from graphprep.subgraphs.methods.request import PartitionRequest

# A penalty always leaves a little excess, so it aims inside the tolerance.
_AIM = 0.047
# At a stiffness of 1, doubling a part's load costs as much as cutting all its edges.
_FIRST_STIFFNESS, _LAST_STIFFNESS = 1.5, 500
_LAST_TEMPERATURE = 0.05
_EDGES_LEAD = 256
# A level gets as many passes as cost about this many edges, or one pass over the whole graph.
_EFFORT, _FEWEST_PASSES, _MOST_PASSES = 30_000_000, 3, 200
# A node costs a pass as much as this many edges.
_NODE_COST = 8
_WARM = 0.35
# Fewer passes than this cannot undo all the harm of warming up.
PASSES_TO_COOL = 40
# The first counter of a key, so that these uses never share random numbers.
CLUSTERING, _SCATTERING, _ANNEALING, _BALANCING = range(4)


def scattered(request: PartitionRequest, nodes: int, attempt: int = 0) -> Array:
    """(nodes,) independent uniform parts."""
    part = np.empty(nodes, edge_type_dtype(request.parts))
    key = make_key(_SCATTERING, request.seed, attempt)
    for first, stop in node_spans(nodes):
        part[first:stop] = derive(key, np.arange(first, stop, dtype=np.uint64)) % request.parts
    return part


@dataclass(frozen=True, eq=False)
class Refiner:
    request: PartitionRequest
    # (C,) loads and the weight of the edges in the whole graph, the same at every level.
    totals: Array
    weight: int

    def passes(self, level: Level) -> int:
        affordable = max(_EFFORT, self.weight) // (level.num_edges + _NODE_COST * level.num_nodes)
        return min(max(affordable, _FEWEST_PASSES), _MOST_PASSES)

    def improve(self, level: Level, part: Array) -> None:
        """Anneal parts that are good already, from a temperature that keeps their outlines."""
        passes = self.passes(level)
        self.anneal(level, part, passes, _WARM * min(0.2 + passes / PASSES_TO_COOL, 1))

    def anneal(self, level: Level, part: Array, passes: int, temperature: float) -> int:
        """Cool while the penalty stiffens. Returns about the weight that is cut in the end."""
        held, cut = part_loads(level, part, self.request.parts), 0
        temperatures = [*np.geomspace(temperature, _LAST_TEMPERATURE, passes - 1), 0.0]
        stiffness = np.geomspace(_FIRST_STIFFNESS, _LAST_STIFFNESS, passes)[:, None] * self._unit
        step = f"place {level.num_nodes:,} nodes"
        for number, chunk in level.passes(passes, step, self.request.progress):
            key = self._key(_ANNEALING, level.num_nodes, number)
            left = kernels.move_nodes(
                chunk, self._band, stiffness[number], temperatures[number], key, part, held
            )
            if number == passes - 1:
                cut += left
        return cut

    def balance(self, level: Level, part: Array, *, mind_cut: bool = True) -> None:
        """Bring the finest level inside the tolerance. For edges that may be impossible."""
        held = part_loads(level, part, self.request.parts)
        chunks = level.chunks if mind_cut else level.bare_chunks
        for number in range(min(4 * self.passes(level), _MOST_PASSES)):
            if not uneven(held):
                return
            key, stiffness = self._key(_BALANCING, number), self._unit * _LAST_STIFFNESS
            stiffness *= 2.0 ** min(number, 16)
            # Edges lead in every other pass, so a part can trade a hub for a leaf in two moves.
            stiffness[EDGES] *= 1 if number % 2 else _EDGES_LEAD
            for chunk in chunks():
                kernels.move_nodes(chunk, self._band, stiffness, 0.0, key, part, held)
        band = limits(self.totals, self.request.parts)
        # In this order, some allowed move always helps.
        for quantity in (TRAINING, NODES):
            while quantity in uneven(held):
                for chunk in level.bare_chunks():
                    kernels.force_balance(chunk, quantity, band, part, held)

    @cached_property
    def _band(self) -> Array:
        return limits(self.totals, self.request.parts, _AIM)

    @cached_property
    def _unit(self) -> Array:
        """(C,) the penalty for a squared excess of 1, at a stiffness of 1."""
        squares = np.maximum(self.totals, 1.0) ** 2
        return np.asarray(max(self.weight, 1) * self.request.parts / squares)

    def _key(self, use: int, *counters: int) -> np.uint64:
        return np.uint64(make_key(use, self.request.seed, *counters))
