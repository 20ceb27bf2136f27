"""Whether a list of edges holds its own reverses, told in one pass and in constant memory."""

from collections.abc import Iterable

from graphprep.runtime.dtypes import Array
from graphprep.runtime.row_hashes import asymmetry


def is_two_way(chunks: Iterable[Array]) -> bool:
    """The sums of the hashes of the edges and of their reverses agree. Loops do not count."""
    difference, has_edges = 0, False
    for rows in chunks:
        starts, ends = rows.T
        has_edges |= bool((starts != ends).any())
        difference += asymmetry(starts, ends)
    return has_edges and difference % 2**64 == 0
