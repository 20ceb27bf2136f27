"""Seeded splits by fractions: rows are ranked by a hash, and cut where the fractions say."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from graphprep.recipe.table_specs import Splits
from graphprep.runtime.dtypes import Array
from graphprep.runtime.row_hashes import mixed
from graphprep.tables.names import NO_NAME, Vocabulary
from graphprep.tables.spool import SpoolFolder


def pair_hashes(seed: int, ends: Array, *more: Array) -> Array:
    """The same for (u, v) as for (v, u)."""
    return mixed(seed, np.minimum(*ends.T), np.maximum(*ends.T), *more)


@dataclass(frozen=True, eq=False)
class Cuts:
    """The hashes at which one split ends and the next begins. Equal hashes share a split."""

    seed: int

    hashes: Array
    codes: Array

    @classmethod
    def of(
        cls, hashes: Iterable[Array], splits: Splits, names: Vocabulary, scratch: SpoolFolder
    ) -> "Cuts":
        keyed = scratch.spool()
        for keys in hashes:
            keyed.append(key=keys)
        # Splits are sorted by name, `train` first, so the order of a recipe's keys does not matter.
        shares = sorted(splits.fractions.items(), key=lambda item: (item[0] != "train", item[0]))
        ranks = [round(keyed.rows * share) for share in accumulate(s for _, s in shares)]
        codes = [*(names.number(name) for name, _ in shares), NO_NAME]
        return cls(splits.seed, np.array(scratch.keys_at(keyed, ranks), np.int64), np.array(codes))

    def split_of(self, hashes: Array) -> Array:
        codes: Array = self.codes[np.searchsorted(self.hashes, hashes, "right")]
        return codes
