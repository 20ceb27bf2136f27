"""Each node's part, by a built-in method or a plug-in, checked whichever it was."""

import tempfile
from numbers import Integral
from pathlib import Path

import numpy as np

from graphprep.runtime.budget import Budget
from graphprep.runtime.dtypes import Array, edge_type_dtype
from graphprep.runtime.errors import InputError, warn
from graphprep.runtime.progress import OnProgress
from graphprep.store.dataset import StoredDataset
from graphprep.subgraphs.methods import loads
from graphprep.subgraphs.methods.metis import metis
from graphprep.subgraphs.methods.request import PartitionMethod, PartitionRequest
from graphprep.subgraphs.methods.stream import stream
from graphprep.subgraphs.methods.uniform import uniform
from graphprep.subgraphs.plugins import blaming, load_plugin, plugin_name

METHODS: dict[str, PartitionMethod] = {"stream": stream, "metis": metis, "random": uniform}


def assign(
    dataset: StoredDataset,
    parts: int,
    *,
    method: str | PartitionMethod = "stream",
    seed: int = 0,
    balance_edges: bool = False,
    budget: Budget,
    scratch: Path,
    progress: OnProgress,
) -> Array:
    """(N,) the part of each global ID: uint8 up to 256 parts, then int16, int32. None is empty."""
    nodes, name, function = dataset.num_nodes(), plugin_name(method), _resolve(method)
    if not isinstance(parts, Integral) or parts < 1:
        raise InputError(f"the number of parts must be a whole number of at least 1, not {parts!r}")
    if parts > nodes:
        raise InputError(f"{nodes:,} nodes cannot fill {parts:,} parts", file=dataset.path)
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"the seed must be a whole number of at least 0, not {seed!r}")

    with tempfile.TemporaryDirectory(prefix="assign-", dir=scratch) as folder:
        request = PartitionRequest(
            dataset=dataset,
            parts=int(parts),
            seed=int(seed),
            balance_edges=balance_edges,
            scratch=Path(folder),
            budget=budget,
            progress=progress,
        )
        if name not in METHODS:
            part = _from_plugin(function, name, request)
        elif parts == 1:
            part = np.zeros(nodes, edge_type_dtype(parts))
        else:
            part = np.asarray(function(request))
    _check_balance(part, name, request)
    return part


def _resolve(method: str | PartitionMethod) -> PartitionMethod:
    if callable(method):
        return method
    if method in METHODS:
        return METHODS[method]
    if ":" in method:
        return load_plugin(method, "partition method")
    raise InputError(
        f"{method!r} is not a partition method; there are: {', '.join(METHODS)}",
        remedy="A method from another package is written module:name.",
    )


def _from_plugin(function: PartitionMethod, name: str, request: PartitionRequest) -> Array:
    with blaming(f"the method {name}"):
        part = np.asarray(function(request))
    nodes = request.dataset.num_nodes()
    if part.shape != (nodes,) or part.dtype.kind not in "iu":
        raise InputError(
            f"the method {name} returned {part.dtype} of shape {part.shape}",
            remedy=f"It must return an integer for each of the {nodes:,} nodes of all types.",
        )
    for node in (int(part.argmin()), int(part.argmax())):
        if not 0 <= part[node] < request.parts:
            raise InputError(
                f"the method {name} put node {node:,} in part {part[node]}",
                remedy=f"The parts are 0 to {request.parts - 1}.",
            )
    return part.astype(edge_type_dtype(request.parts))


def _check_balance(part: Array, name: str, request: PartitionRequest) -> None:
    held = loads.part_loads(loads.stored_level(request), part, request.parts)
    if not held[:, loads.NODES].all():
        raise InputError(f"the method {name} left part {held[:, loads.NODES].argmin()} empty")
    for quantity in loads.uneven(held):
        shares = held[:, quantity]
        why = "; a few nodes may hold too many of them" if name in METHODS else ""
        warn(
            f"the method {name} gave the parts from {shares.min():,} to {shares.max():,}"
            f" {loads.NAMES[quantity]}, more than {loads.TOLERANCE:.0%} from the mean{why}"
        )
