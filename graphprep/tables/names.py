"""Small sets of names that a column holds: node types, relations, splits and classes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import LimitError
from graphprep.tables.arrow import Values, to_numpy

NO_NAME = -1
_LONGEST_NAME = 1024
# The usual splits, by the other names that people give them.
SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("valid", "val", "validation", "dev"), "valid"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclass(frozen=True, eq=False)
class DictionaryEncoded:
    """One batch of a column: its distinct words, and each row's place among them or NO_NAME."""

    words: list[str]
    codes: Array

    @classmethod
    def of(cls, values: Values) -> "DictionaryEncoded":
        encoded = values.dictionary_encode()
        codes = to_numpy(encoded.indices)
        if values.null_count:
            codes = np.where(to_numpy(values.is_null()), NO_NAME, codes)
        return cls(encoded.dictionary.to_pylist(), codes)


class Vocabulary:
    """Numbers names as they come."""

    def __init__(self, what: str, limit: int, spell: Callable[[str], str] = str) -> None:
        self._what, self._limit, self._spell = what, limit, spell
        self.numbers: dict[str, int] = {}

    def number(self, word: str) -> int:
        if len(word) > _LONGEST_NAME:
            cause = f"the limit for {self._what} is {_LONGEST_NAME:,} characters: {word[:60]!r}..."
            raise LimitError(cause)
        number = self.numbers.setdefault(self._spell(word), len(self.numbers))
        if number >= self._limit:
            cause = f"there are more {self._what} than the limit of {self._limit:,}"
            remedy = f"Check that the right column is named; it holds {word[:60]!r}."
            raise LimitError(cause, remedy=remedy)
        return number

    def codes(self, encoded: DictionaryEncoded) -> Array:
        codes: Array = np.array([*map(self.number, encoded.words), NO_NAME], np.int32)[
            encoded.codes
        ]
        return codes


def type_name(word: str) -> str:
    """Colons separate the parts of an edge type, and `_graphs` and `_triples` are taken."""
    escaped = word.replace("%", "%25").replace(":", "%3A")
    return f"%5F{escaped[1:]}" if escaped in ("_graphs", "_triples") else escaped


def split_name(text: str) -> str:
    return SPLITS.get(text.lower(), text)
