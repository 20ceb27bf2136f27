"""Method names, the labels of subtoken prediction."""

from numpy.random import Generator

from graphprep.runtime.dtypes import Array
from graphprep.synthetic.lazy_arrays import LazyArray, SeedTree, drawn

# pandas reads the name `null` as missing, and the next word is not ASCII.
_WORDS = ("", "null", "größe", "get", "set", "is", "to", "add", "parse", "file", "name", "2", "id")
_FIRST_NAMES = ((1, 0, 0, 0), (3, 2, 0, 0))


def method_names(seed: SeedTree, rows: int) -> LazyArray:
    """One to four word numbers a row; 0 is no word."""

    def draw(rng: Generator, start: int, stop: int) -> Array:
        words = rng.integers(3, len(_WORDS), (stop - start, 4))
        words[:, 1:] *= rng.random((stop - start, 3)) < 0.4
        if start == 0:
            words[:2] = _FIRST_NAMES[:stop]
        return words

    return drawn(seed, rows, draw, width=4)


def names_text(words: Array) -> bytes:
    lines = (" ".join(_WORDS[word] for word in row if word) for row in words.tolist())
    return "".join(f"{line}\n" for line in lines).encode()
