"""How the library tells its caller how far it is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Progress:
    """The state of one step. Steps overlap, and events may come from any thread."""

    step: str
    done: int
    total: int | None
    unit: Literal["bytes", "rows", "edges", "batches", "tasks"]


OnProgress = Callable[[Progress], None]


# A function that is given each line of the summary of how users' files were read.
OnNote = Callable[[str], None]


def silent(event: object) -> None:
    """The default callback."""
