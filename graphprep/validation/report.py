"""What validation found."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["passed", "warning", "failed", "skipped"]


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    # What was covered or, for a fault, where it is.
    detail: str


@dataclass(frozen=True)
class Report:
    checks: tuple[Check, ...]
    # Where sampling ran; None if an earlier fault kept it from running.
    device: str | None = None
    sampled_edges_per_second: float | None = None
    # Guesses about the source's files that may be wrong. No check can settle them.
    doubts: tuple[str, ...] = ()

    @property
    def failures(self) -> tuple[Check, ...]:
        return tuple(check for check in self.checks if check.status == "failed")

    @property
    def ok(self) -> bool:
        return not self.failures


class CheckFailure(Exception):
    """Raised by a check that fails."""


class CheckWarning(Exception):
    """Raised by a check that finds something unusual but not wrong."""
