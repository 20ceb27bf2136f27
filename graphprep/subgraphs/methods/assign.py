"""Each node's part, by a built-in method or a plug-in."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from graphprep.budget import Budget
from graphprep.dtypes import Array
from graphprep.errors import InputError
from graphprep.progress import OnProgress
from graphprep.store.dataset import Dataset


def assign(
    dataset: Dataset,
    parts: int,
    *,
    method: str | Callable[..., Any] = "stream",
    seed: int = 0,
    balance_edges: bool = False,
    budget: Budget,
    scratch: Path,
    progress: OnProgress,
) -> Array:
    """(N,) each global node's part."""
    nodes = dataset.num_nodes()
    if not 1 <= parts <= nodes:
        raise InputError(f"{nodes:,} nodes cannot be cut into {parts:,} parts")
    dealt = np.resize(np.arange(parts, dtype=np.min_scalar_type(parts - 1)), nodes)
    np.random.default_rng(seed).shuffle(dealt)
    return dealt
