"""The columns that put a table's rows into splits."""

from collections.abc import Collection

import pyarrow as pa

from graphprep.runtime.errors import warn
from graphprep.runtime.wording import excerpt
from graphprep.tables.guessing.column_evidence import name_words
from graphprep.tables.names import SPLITS
from graphprep.tables.readers.literals import folded
from graphprep.tables.readers.rows import Rows, first_few

_NAMES = ("split", "set", "fold", "partition", "subset")
_BOOLEANS = frozenset(("true", "false", "0", "1", "0.0", "1.0"))


def _values(rows: Rows, column: int) -> set[str]:
    sample = rows.sample[column]
    distinct = sample.unique() if pa.types.is_string(sample.type) else sample
    return {str(cell).lower() for cell in distinct.to_pylist() if cell not in (None, "")}


def split_column(rows: Rows, free: Collection[int], *, of_nodes: bool) -> int | None:
    """Held-out edges must leave the graph, so their column is known by its values alone, too."""
    for at in free:
        is_named = rows.names is not None and folded(rows.names[at]) in _NAMES
        if of_nodes and not is_named:
            continue
        found = _values(rows, at)
        known = {SPLITS[word] for word in found if word in SPLITS}
        if is_named and known and (found <= SPLITS.keys() or "train" in known):
            if others := sorted(found - SPLITS.keys()):
                shown = first_few(list(map(excerpt, others)), 5)
                warn(f"{rows.name}: in {rows.label(at)}, these are splits of their own: {shown}")
            return at
        if found <= SPLITS.keys() and "train" in known and len(known) > 1:
            return at
    return None


def split_masks(rows: Rows, free: Collection[int]) -> dict[str, int]:
    """Booleans such as `train_mask` and `is_test`, by their splits."""
    masks, says_mask = {}, False
    for at in free:
        own = name_words(rows, at)
        rest = [word for word in own if word not in ("is", "in", "mask")]
        if len(rest) == 1 and rest[0] in SPLITS and _values(rows, at) <= _BOOLEANS:
            if SPLITS[rest[0]] in masks:
                # There are several splits, such as train_mask_0 and train_mask_1.
                return {}
            masks[SPLITS[rest[0]]] = at
            says_mask |= "mask" in own
    # Alone, a column `valid` or `is_test` may mean something else.
    return masks if says_mask or ("train" in masks and len(masks) > 1) else {}


def may_hold_splits(rows: Rows, column: int) -> bool:
    own = set(name_words(rows, column))
    marks_a_split = {SPLITS.get(word) for word in own} & {"train", "test"}
    if own & {"split", "fold", "holdout"} or (marks_a_split and own & {"mask", "is"}):
        return True
    found = _values(rows, column)
    return found <= SPLITS.keys() and "train" in map(SPLITS.get, found)
