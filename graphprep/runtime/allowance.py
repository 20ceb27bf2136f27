"""The budget, for readers that must hold a piece whole, at the size that its writer chose."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from graphprep.runtime.budget import Budget, beyond_budget

_current: ContextVar[Budget | None] = ContextVar("budget", default=None)


@contextmanager
def allowing(budget: Budget) -> Iterator[None]:
    token = _current.set(budget)
    try:
        yield
    finally:
        _current.reset(token)


def require_allowance(what: str, held: int, advice: str) -> None:
    """The piece may take half of what is spare, since its IDs are numbered meanwhile."""
    if (budget := _current.get()) and 2 * held > budget.spare_bytes:
        raise beyond_budget(what, held, 2 * held, advice)
