"""`metis`: METIS's k-way method on the whole graph in memory, then graphprep's own balancing."""

import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from graphprep.runtime.dtypes import Array, edge_type_dtype
from graphprep.runtime.errors import InputError, ResourceError
from graphprep.runtime.progress import Progress
from graphprep.subgraphs.methods.coarsening import (
    LEAST_SORT_BYTES,
    one_way_edges,
    sorting,
    undirected,
)
from graphprep.subgraphs.methods.level import Level
from graphprep.subgraphs.methods.loads import part_loads, stored_level, total_loads, uneven
from graphprep.subgraphs.methods.refine import Refiner
from graphprep.subgraphs.methods.request import PartitionRequest

# METIS's peak for each direction of a pair and for each node, as measured with 64-bit indices.
_EDGE_BYTES, _NODE_BYTES = 110, 200


def metis(request: PartitionRequest) -> Array:
    if find_spec("pymetis") is None:
        raise InputError(
            "the method metis needs pymetis, which is not installed",
            remedy='Install the extra with pip install "graphprep[metis]", or use --method stream.',
        )
    manifest = request.dataset.manifest
    directions = manifest.num_edges + one_way_edges(manifest)
    needed = _EDGE_BYTES * directions + _NODE_BYTES * manifest.num_nodes + LEAST_SORT_BYTES
    request.require_memory(needed, "METIS holds every edge in memory; --method stream does not.")
    # The graph is always copied, because METIS takes no loops and no repeated edges.
    with sorting(request, 0) as context:
        level = undirected(stored_level(request), context)
    totals = total_loads(level)
    part = _run(level, totals, request).astype(edge_type_dtype(request.parts))
    refiner = Refiner(request, totals, level.num_edges)
    # METIS often misses a balance of several quantities, and forcing one in a hurry cuts more.
    if uneven(part_loads(level, part, request.parts)):
        refiner.improve(level, part)
        refiner.balance(level, part)
    return part


def _run(level: Level, totals: Array, request: PartitionRequest) -> Array:
    """METIS runs in a process of its own, because it prints to stdout and ignores Ctrl-C."""
    loads, result = request.scratch / "loads.npy", request.scratch / "parts.npy"
    np.save(loads, level.loads(0, level.num_nodes)[:, totals >= request.parts])
    graph = (level.root / level.csc.arrays[name].path for name in ("indptr", "indices"))
    files = [*graph, loads, result]
    script = Path(__file__).with_name("metis_process.py")
    seed = request.seed % (2**31 - 1) + 1  # C's srand takes 0 for 1.
    command = [sys.executable, "-P", script, *files, request.parts, seed]
    request.progress(Progress("run METIS", 0, None, "tasks"))
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        last_words = done.stderr.strip().rpartition("\n")[2]
        cause = signal.strsignal(-done.returncode) if done.returncode < 0 else last_words
        remedy = "If it ran out of memory, use --method stream."
        raise ResourceError(f"METIS failed: {cause}", remedy=remedy)
    request.progress(Progress("run METIS", 1, 1, "tasks"))
    return np.asarray(np.load(result))
