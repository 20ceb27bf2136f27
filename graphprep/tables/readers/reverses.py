"""Whether a file lists its edges in both directions, judged by their hashes."""

import numpy as np

from graphprep.runtime.dtypes import Array
from graphprep.runtime.row_hashes import asymmetry, mixed

_MOST_KEPT = 2**20


class Reverses:
    """Beyond a million edges, `for_some` is judged from a share of the pairs of nodes."""

    def __init__(self, expected_edges: int) -> None:
        self._step, self._room = expected_edges // _MOST_KEPT + 1, 3 * _MOST_KEPT
        self._asymmetry = 0
        self._rising, self._falling = [np.empty(0, np.int64)], [np.empty(0, np.int64)]

    def add(self, sources: Array, targets: Array) -> None:
        self._asymmetry += asymmetry(sources, targets)
        if self._room > 0:
            pairs = mixed(0, np.minimum(sources, targets), np.maximum(sources, targets))
            is_kept = pairs % self._step == 0
            self._rising.append(pairs[is_kept & (sources < targets)])
            self._falling.append(pairs[is_kept & (sources > targets)])
            self._room -= int(is_kept.sum())

    @property
    def for_all(self) -> bool:
        return self._asymmetry % 2**64 == 0

    @property
    def for_some(self) -> bool:
        return bool(np.isin(np.concatenate(self._rising), np.concatenate(self._falling)).any())
