"""Each piece has exactly its share of the parent's splits, in order."""

import numpy as np

from graphprep.runtime.dtypes import Array
from graphprep.store.splits import SplitRows, SplitTable
from graphprep.validation.pieces.family import Family, StoredPiece
from graphprep.validation.pieces.parent_columns import differing_rows
from graphprep.validation.pieces.parent_edges import kept_types
from graphprep.validation.subject import Subject


def check_parent_splits(family: Family, parent: Subject) -> str:
    expected, rows = {name for table in parent.splits for name in _labels(table)}, 0
    for piece in family.pieces:
        found = {info.key.label() for info in piece.with_role("split")}
        if odd := sorted(found ^ expected):
            cause = "is missing" if odd[0] in expected else "is not cut from one of the parent's"
            raise piece.fault(f"{odd[0]} {cause}")
        own, ids = {_labels(table): table for table in piece.splits}, family.parent_ids(piece)
        for table in parent.splits:
            _compare(family, piece, ids, own[_labels(table)], table)
            rows += own[_labels(table)].size
        del ids
    total = sum(table.size for table in parent.splits)
    return f"{rows:,} rows of the parent's {total:,}, in order"


def _labels(table: SplitTable) -> tuple[str, ...]:
    return tuple(sorted(info.label() for info in table.arrays.values()))


def _compare(
    family: Family, piece: StoredPiece, ids: Array, own: SplitTable, parents: SplitTable
) -> None:
    done, kept = 0, kept_types(piece)
    for rows in parents.chunks(piece.chunk_bytes):
        # A row goes to the owner of its last node. Without a halo, that must own all its nodes.
        owned = [family.owners[end.nodes] == family.key(piece) for end in rows.ends]
        wanted = owned[-1] if piece.halo else np.all(owned, axis=0)
        if rows.edge_types is not None:
            wanted &= kept[rows.edge_types]
        start, done = done, done + int(np.count_nonzero(wanted))
        if start < done <= own.size:
            found = _globally(own.read(start, done), ids)
            for name, expected in _globally(rows, None).items():
                bad = differing_rows(found[name], expected[wanted])
                if bad.any():
                    place = f"{own.arrays[name].path}: row {start + np.argmax(bad):,}"
                    raise piece.fault(f"{place} is not the parent's")
    if done != own.size:
        raise piece.fault(f"{_labels(own)[0]} has {own.size:,} rows; its share is {done:,}")


def _globally(rows: SplitRows, ids: Array | None) -> dict[str, Array]:
    """The arrays with the parent's global IDs. A piece's integers may be narrower."""
    arrays = {n: a.astype(np.int64) if a.dtype.kind == "i" else a for n, a in rows.arrays.items()}
    for end in rows.ends:
        table = arrays[end.array].reshape(len(end.nodes), -1)
        table[:, end.column] = end.nodes if ids is None else ids[end.nodes]
    return arrays
