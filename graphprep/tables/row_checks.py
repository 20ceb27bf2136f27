"""Rows that name a node twice, or no node at all. Only an option drops them."""

from collections.abc import Sequence

import numpy as np

from graphprep.recipe.schema import Recipe
from graphprep.runtime.errors import InputError, warn
from graphprep.runtime.wording import counted, excerpt
from graphprep.sources.checked_splits import SPLIT_NAMES
from graphprep.tables.arrow import to_numpy
from graphprep.tables.ids.numbering import EXAMPLES, NO_NODE, NumberedNodes
from graphprep.tables.placing import place_arrays, sorted_marking_firsts
from graphprep.tables.recipe_reader import StagedTables
from graphprep.tables.spool import Spool, SpoolFolder
from graphprep.tables.staging import StagedRows


def check_duplicates(read: StagedTables, recipe: Recipe, scratch: SpoolFolder) -> None:
    declaring = [staged for _, staged in read.declaring]
    groups = [[staged] for _, staged in read.adding]
    if sum(staged.rows for staged in declaring) > read.numbered.declared:
        groups.insert(0, declaring)
    for tables in groups:
        repeats, ids, examples = _repeats(tables, scratch)
        if not repeats:
            continue
        shown = _listed([read.numbered.original(node) for node in examples], ids)
        names = " and ".join(staged.name for staged in tables)
        cause = f"{counted(ids, 'duplicate node ID')}, in {counted(repeats, 'extra row')}: {shown}"
        if recipe.duplicate_nodes == "error":
            remedy = "Pass --duplicate-nodes drop to keep the first row of each."
            if not read.typed:
                remedy += " If types share IDs, give every edge table src_type and dst_type."
            raise InputError(cause, file=names, remedy=remedy)
        warn(f"{names}: {cause}; the first row of each is kept")


def check_split_lists(read: StagedTables, scratch: SpoolFolder) -> None:
    """A split of another name, such as a small training set, may overlap the usual three."""
    lists = [staged for name, staged in read.split_lists.items() if name in SPLIT_NAMES]
    _, ids, examples = _repeats(lists, scratch)
    if ids:
        shown = _listed([read.numbered.original(node) for node in examples], ids)
        raise InputError(
            f"the splits list {counted(ids, 'node')} more than once: {shown}",
            file=" and ".join(staged.name for staged in lists),
            remedy="Each file must list IDs, or be a .npy mask of booleans.",
        )


def _repeats(tables: Sequence[StagedRows], scratch: SpoolFolder) -> tuple[int, int, list[int]]:
    """Rows beyond the first of their node, the nodes that have such rows, and a few of those."""
    keyed = scratch.spool()
    for staged in tables:
        for nodes in place_arrays(staged.nodes):
            keyed.append(key=nodes[nodes != NO_NODE])
    repeats, ids, last, examples = 0, 0, NO_NODE, list[int]()
    for records, is_first in sorted_marking_firsts(keyed, scratch):
        repeated = to_numpy(records["key"])[~is_first]
        distinct = repeated[np.diff(repeated, prepend=last) != 0]
        repeats = repeats + len(repeated)
        ids = ids + len(distinct)
        last = repeated.max(initial=last)
        examples += distinct[: EXAMPLES - len(examples)].tolist()
    return repeats, ids, examples


def check_dangling(read: StagedTables, recipe: Recipe) -> None:
    """Sets each table's `dangling`."""
    numbered = read.numbered
    if numbered.added:
        warn(f"{counted(numbered.added, 'node')} that no node table has were added")
    if not numbered.stray_examples:
        return
    for staged in read.staged:
        for nodes in staged.nodes.column("nodes") if isinstance(staged.nodes, Spool) else ():
            staged.dangling += int(np.count_nonzero((nodes == NO_NODE).any(axis=1)))
    affected = [staged for staged in read.staged if staged.dangling]
    names = " and ".join(staged.name for staged in affected)
    cause = _dangling(numbered, sum(staged.dangling for staged in affected), bool(read.declaring))
    if recipe.dangling == "drop":
        warn(f"{names}: {cause}; those rows were dropped")
        return
    remedy = "Pass --dangling drop to drop those rows"
    if any(staged is other for staged in affected for other in read.split_lists.values()):
        remedy += "; a split cannot add nodes."
    elif recipe.dangling == "add":
        remedy += ". To add the nodes, the recipe must give their type."
    else:
        remedy += ", or --dangling add to add the nodes, with zeros for features."
        if sum(s.dangling for s in affected) * 2 > sum(s.rows for s in affected):
            remedy += " If the nodes' IDs are in another column, name it with --node-id."
    raise InputError(cause, file=names, remedy=remedy)


def _dangling(numbered: NumberedNodes, rows: int, has_table: bool) -> str:
    ids = counted(numbered.strays, "dangling ID")
    where = "node table" if has_table else "graph"
    shown = _listed(numbered.stray_examples, numbered.strays)
    return f"{ids} in {counted(rows, 'row')}, missing from the {where}: {shown}"


def _listed(examples: Sequence[str], total: int) -> str:
    return ", ".join(map(excerpt, examples)) + ", ..." * (total > len(examples))
