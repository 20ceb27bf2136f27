"""The protocol of partition methods: a function from a `PartitionRequest` to each node's part."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from numpy.typing import ArrayLike

from graphprep.budget import Budget, memory_to_spare
from graphprep.errors import LimitError
from graphprep.progress import OnProgress
from graphprep.sizes import format_size
from graphprep.store.dataset import Dataset


@dataclass(frozen=True, kw_only=True)
class PartitionRequest:
    """What a method is given. Later releases only add to it."""

    dataset: Dataset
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
            raise LimitError(
                f"choosing the parts of {self.dataset.num_nodes():,} nodes by this method"
                f" must hold {format_size(size)} in memory, which the budget does not allow",
                remedy=f"Use --memory {memory_to_spare(size)} or more. {advice}".rstrip(),
            )


PartitionMethod = Callable[[PartitionRequest], ArrayLike]
