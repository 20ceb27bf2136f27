"""Each piece has exactly its share of the parent's splits, in order."""

import numpy as np

from graphprep.dtypes import Array
from graphprep.validation.pieces.columns import differing_rows
from graphprep.validation.pieces.edges import kept_types
from graphprep.validation.pieces.family import Family, Piece
from graphprep.validation.pieces.split_rows import Group, Rows, split_groups
from graphprep.validation.subject import Subject


def check_parent_splits(family: Family, parent: Subject) -> str:
    groups, rows = split_groups(parent), 0
    expected = {name for group in groups for name in group.key}
    for piece in family.pieces:
        found = {info.key.label() for info in piece.with_role("split")}
        if odd := sorted(found ^ expected):
            cause = "is missing" if odd[0] in expected else "is not cut from one of the parent's"
            raise piece.fault(f"{odd[0]} {cause}")
        own, ids = {group.key: group for group in split_groups(piece)}, family.parent_ids(piece)
        for group in groups:
            _compare(family, piece, ids, own[group.key], group)
            rows += own[group.key].size
        del ids
    return f"{rows:,} rows of the parent's {sum(group.size for group in groups):,}, in order"


def _compare(family: Family, piece: Piece, ids: Array, own: Group, parents: Group) -> None:
    done, kept = 0, kept_types(piece)
    for rows in parents.scan():
        wanted = family.owners[rows.ends[-1].nodes] == family.key(piece)
        for end in () if piece.halo else rows.ends[:-1]:
            wanted &= family.owners[end.nodes] == family.key(piece)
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
        raise piece.fault(f"{own.key[0]} has {own.size:,} rows; its share is {done:,}")


def _globally(rows: Rows, ids: Array | None) -> dict[str, Array]:
    """The arrays with the parent's global IDs. A piece's integers may be narrower."""
    arrays = {n: a.astype(np.int64) if a.dtype.kind == "i" else a for n, a in rows.arrays.items()}
    for end in rows.ends:
        arrays[end.array][:, end.column] = end.nodes if ids is None else ids[end.nodes]
    return arrays
