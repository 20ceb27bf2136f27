"""What a step of a command works with."""

from dataclasses import dataclass
from pathlib import Path

from graphprep.runtime.budget import Budget
from graphprep.runtime.progress import OnProgress
from graphprep.runtime.workers import Workers


@dataclass(frozen=True)
class Context:
    budget: Budget
    workers: Workers
    scratch: Path
    progress: OnProgress
