"""Doubts: guesses about a user's file that are likely, but not certain, to be right.

A doubt is a warning, or with `strict` an error, and the manifest keeps it. Whatever the file itself
settles is no doubt, and neither is whatever an option has stated.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from graphprep.runtime.errors import InputError, warn


@dataclass
class Doubts:
    strict: bool = False
    # They are only collected, for a caller that reports them itself or will meet them again.
    quiet: bool = False
    found: set[str] = field(default_factory=set)

    def texts(self) -> tuple[str, ...]:
        """They are sorted, so that their order depends on no thread."""
        return tuple(sorted(self.found))


_current: ContextVar[Doubts | None] = ContextVar("doubts", default=None)


@contextmanager
def collecting(doubts: Doubts) -> Iterator[Doubts]:
    """`doubts` takes those raised here, and on the threads of any `Workers` used here."""
    token = _current.set(doubts)
    try:
        yield doubts
    finally:
        _current.reset(token)


def doubt(message: str, *, file: object = None) -> None:
    """`message` names the reading that was taken, the other one, and the option for each.

    It is stored, so it must hold no absolute path, and depend on no budget or number of threads.
    """
    doubts = _current.get() or Doubts()
    if doubts.strict:
        raise InputError(message, file=file, remedy="With --strict, no guess may be in doubt.")
    stored = message if file is None else f"{Path(str(file)).name}: {message}"
    if stored not in doubts.found:
        doubts.found.add(stored)
        if not doubts.quiet:
            warn(message if file is None else f"{file}: {message}")


def repeat_doubts(stored: Iterable[str]) -> None:
    """A dataset's doubts hold for whatever is made from it, too."""
    for text in stored:
        doubt(text)
