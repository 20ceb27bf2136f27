"""The protocol of partition methods: a function from a `PartitionRequest` to each node's part."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from numpy.typing import ArrayLike

from graphprep.runtime.budget import Budget, beyond_budget
from graphprep.runtime.progress import OnProgress
from graphprep.store.dataset import StoredDataset


@dataclass(frozen=True, kw_only=True)
class PartitionRequest:
    """What a method is given. Later releases only add to it."""

    dataset: StoredDataset
    parts: int
    seed: int
    balance_edges: bool
    # An empty folder, which is removed afterwards.
    scratch: Path
    # For the built-in methods; not part of the protocol.
    budget: Budget
    progress: OnProgress

    def require_memory(self, size: int, advice: str = "") -> None:
        """Refuse to go on unless `size` bytes fit `--memory`, and say what would."""
        if size > self.budget.spare_bytes:
            what = f"choosing the parts of {self.dataset.num_nodes():,} nodes by this method"
            raise beyond_budget(what, size, size, advice)


PartitionMethod = Callable[[PartitionRequest], ArrayLike]
