"""Counts, excerpts and lists, as messages show them."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def excerpt(text: str) -> str:
    return repr(text) if len(text) <= 60 else f"{text[:60]!r}..."


def some_of(names: Sequence[str], most: int = 20) -> str:
    """A knowledge graph has thousands of relations, and a message has room for few."""
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
