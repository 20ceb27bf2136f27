"""From staged edge tables to relations, edge columns and link splits."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from graphprep.recipe.schema import Recipe
from graphprep.recipe.table_specs import EdgeTable
from graphprep.recipe.type_names import TRIPLES
from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import InputError, LimitError, warn
from graphprep.runtime.wording import counted
from graphprep.sources.io.table import Table
from graphprep.sources.mixed_edges import RowCounter
from graphprep.sources.source import MAX_RELATIONS, Column, EdgeList, Relation
from graphprep.store.manifest import ArrayKey
from graphprep.tables.arrow import narrowed, to_numpy
from graphprep.tables.columns import NumberTable
from graphprep.tables.edge_rows import DROPPED, EdgeKind, EdgeKinds, EdgeRows, TrainingEdges
from graphprep.tables.fractions import Cuts, pair_hashes
from graphprep.tables.gathering import Owner, gather_columns
from graphprep.tables.ids.numbering import NO_NODE
from graphprep.tables.names import type_name
from graphprep.tables.opened import OpenedTable
from graphprep.tables.placing import Places, place, sorted_marking_firsts
from graphprep.tables.recipe_reader import StagedTables
from graphprep.tables.spool import Spool, SpoolFolder
from graphprep.tables.staging import StagedRows

_DEFAULT_RELATION = "to"
_TRIPLE_KEYS = ("head", "tail", "relation", "head_type", "tail_type")


class StagedEdges:
    """Rows fall into groups: one for each relation's training edges, then the held-out ones."""

    def __init__(
        self,
        read: StagedTables,
        recipe: Recipe,
        as_triples: bool,
        by_fractions: bool,
        scratch: SpoolFolder,
    ) -> None:
        self._read, self._as_triples, self._scratch = read, as_triples, scratch
        self._types = list(read.numbered.counts)
        self._train = read.splits.number("train")
        self._stated_splits = any(t.split or t.split_column is not None for t in recipe.edge_tables)
        self._has_splits = self._stated_splits or by_fractions
        self._tables = [self._edge_rows(*table) for table in read.edges]
        if by_fractions:
            self._cut(recipe)
        counts = [
            self._count(rows, *table) for rows, table in zip(self._tables, read.edges, strict=True)
        ]
        self._group(sum(counts, Counter()))

    @property
    def relations(self) -> dict[str, Relation]:
        return dict(zip(self._relations, map(Relation, self._sizes), strict=False))

    def edge_list(self) -> EdgeList:
        name, counts = self._read.edges[0][1].name, self._sizes[: len(self._relations)]
        return EdgeList(
            tuple(self._relations), TrainingEdges(name, self._tables, self._kinds, counts)
        )

    def columns(self) -> dict[ArrayKey, Column]:
        if not any(table.fields or table.arrays for table, _ in self._read.edges):
            return {}
        tables = [
            (*table, places) for table, places in zip(self._read.edges, self._places(), strict=True)
        ]
        return gather_columns(tables, self._owners, np.cumsum([0, *self._sizes]), self._scratch)

    def splits(self) -> dict[ArrayKey, Table]:
        """The training split lists the graph's edges before any transform."""
        if not self._has_splits:
            return {}
        if self._stated_splits:
            self._warn_of_leaks()
        by_kind = [self._split_owner(EdgeKind.unpacked(key)) for key in self._kinds.keys[1:]]
        owners = sorted(set(by_kind))
        numbers = {owner: number for number, owner in enumerate(owners)}
        group_of = np.array([-1, *map(numbers.__getitem__, by_kind)])
        offsets = np.cumsum([0, *np.bincount(group_of[1:], self._kind_counts).astype(np.int64)])
        names = _TRIPLE_KEYS[: 3 if len(self._types) == 1 else 5] if self._as_triples else ("edge",)
        values, places = {name: self._scratch.spool() for name in names}, self._scratch.spool()
        counter = RowCounter(len(owners))
        for ends, kinds in self._all_rows():
            types = self._kinds.node_types[kinds]
            local = ends - self._read.numbered.offsets[types]
            arrays = (
                (*local.T, self._kinds.relations[kinds], *types.T) if self._as_triples else (local,)
            )
            for spool, array in zip(values.values(), arrays, strict=False):
                spool.append(value=narrowed(array))
            places.append(nodes=_next_places(group_of[kinds], counter, offsets))
        tables: dict[ArrayKey, Table] = {}
        for name, spool in values.items():
            for group, placed in place([(places, spool)], offsets, self._scratch).items():
                key = owners[group].key(name)
                tables[key] = NumberTable(
                    key.label(), placed, () if self._as_triples else (2,), np.dtype(np.int64)
                )
        return tables

    def _edge_rows(self, table: OpenedTable[EdgeTable], staged: StagedRows) -> EdgeRows:
        spec, read, types = table.spec, self._read, None
        assert isinstance(staged.nodes, Spool)
        if len(self._types) == 1:
            types = (0, 0)
        elif read.typed and spec.src_type and spec.dst_type and staged.rows:
            types = (
                self._types.index(type_name(spec.src_type)),
                self._types.index(type_name(spec.dst_type)),
            )
        relation = staged.codes.get("relation") or read.relations.number(
            spec.relation or _DEFAULT_RELATION
        )
        split = staged.codes.get("split") or read.splits.number(spec.split or "train")
        return EdgeRows(
            staged.nodes, read.numbered.offsets, types, relation, split, 0, bool(staged.dangling)
        )

    def _cut(self, recipe: Recipe) -> None:
        assert recipe.splits is not None
        seed = recipe.splits.seed
        pairs = (
            ends[np.minimum(*ends.T) != NO_NODE]
            for t in self._tables
            for ends in t.nodes.column("nodes")
        )
        cuts = Cuts.of(
            (pair_hashes(seed, ends) for ends in pairs),
            recipe.splits,
            self._read.splits,
            self._scratch,
        )
        self._tables = [replace(table, split=cuts, seed=seed) for table in self._tables]

    def _count(
        self, rows: EdgeRows, table: OpenedTable[EdgeTable], staged: StagedRows
    ) -> Counter[int]:
        counts = Counter[int]()
        if rows.only_kind is not None:
            counts[rows.only_kind] = staged.rows
        for ends, kinds in rows.read() if rows.only_kind is None else ():
            keys, found = np.unique(np.broadcast_to(kinds, len(ends)), return_counts=True)
            counts.update(dict(zip(keys.tolist(), found.tolist(), strict=True)))
        del counts[DROPPED]
        for key, count in (+counts).items():
            kind = EdgeKind.unpacked(key)
            for stated, type in (
                (table.spec.src_type, kind.src_type),
                (table.spec.dst_type, kind.dst_type),
            ):
                if stated and type_name(stated) != self._types[type]:
                    cause = (
                        f"in {counted(count, 'row')} an end that should be "
                        f"{stated} is {self._types[type]}"
                    )
                    raise InputError(cause, file=staged.name)
        return counts

    def _group(self, counts: Counter[int]) -> None:
        keys = sorted(counts)
        kinds = list(map(EdgeKind.unpacked, keys))
        if not any(kind.split == self._train for kind in kinds):
            cause = "none of its edges is in the train split" if kinds else "it has no edges"
            raise InputError(cause, file=self._read.edges[0][1].name)
        self._labels = list(self._read.relations.numbers)
        self._split_names = list(self._read.splits.numbers)
        edge_types = list(map(self._edge_type, kinds))
        self._relations = sorted(set(edge_types))
        if len(self._relations) > MAX_RELATIONS:
            raise LimitError(
                f"there are {len(self._relations):,} edge types; the limit is {MAX_RELATIONS:,}"
            )
        in_graph = [Owner("edge_data", name) for name in self._relations]
        owners = [
            Owner("edge_data", type) if kind.split == self._train else self._split_owner(kind)
            for kind, type in zip(kinds, edge_types, strict=True)
        ]
        self._owners = [*in_graph, *sorted(set(owners) - set(in_graph))]
        number = {owner: at for at, owner in enumerate(self._owners)}
        self._kinds = EdgeKinds(
            np.array([DROPPED, *keys]),
            np.array([-1, *(number[Owner("edge_data", type)] for type in edge_types)]),
            np.array([-1, *map(number.__getitem__, owners)]),
            np.array([(0, 0), *((kind.src_type, kind.dst_type) for kind in kinds)]),
        )
        self._kind_counts = [counts[key] for key in keys]
        sizes = np.bincount(self._kinds.groups[1:], self._kind_counts, len(self._owners))
        self._sizes: list[int] = sizes.astype(np.int64).tolist()

    def _edge_type(self, kind: EdgeKind) -> str:
        source, destination = self._types[kind.src_type], self._types[kind.dst_type]
        return f"{source}:{self._labels[kind.relation]}:{destination}"

    def _split_owner(self, kind: EdgeKind) -> Owner:
        return Owner(
            "split",
            TRIPLES if self._as_triples else self._edge_type(kind),
            self._split_names[kind.split],
        )

    def _kinds_of(self, table: EdgeRows) -> Iterator[tuple[Array, Array]]:
        for ends, keys in table.read():
            yield ends, np.broadcast_to(self._kinds.of(keys), len(ends))

    def _all_rows(self) -> Iterator[tuple[Array, Array]]:
        return (rows for table in self._tables for rows in self._kinds_of(table))

    def _places(self) -> Iterator[Places]:
        offsets, counter = np.cumsum([0, *self._sizes]), RowCounter(len(self._sizes))
        for table in self._tables:
            if table.only_kind is not None and table.nodes.rows:
                group = self._kinds.groups[self._kinds.of(np.array(table.only_kind))]
                first = int(offsets[group] + counter.counts[group])
                counter.counts[group] += table.nodes.rows
                yield range(first, first + table.nodes.rows)
                continue
            places = self._scratch.spool()
            for _, kinds in self._kinds_of(table):
                places.append(nodes=_next_places(self._kinds.groups[kinds], counter, offsets))
            yield places

    def _warn_of_leaks(self) -> None:
        """Stated splits are kept as they are, because published benchmarks have such edges."""
        keyed, in_graph = self._scratch.spool(), len(self._relations)
        labels = np.array([-1, *(EdgeKind.unpacked(key).relation for key in self._kinds.keys[1:])])
        for held_out in (False, True):
            for ends, kinds in self._all_rows():
                groups = self._kinds.groups[kinds]
                chosen = (groups >= 0) & ((groups >= in_graph) == held_out)
                hashes = pair_hashes(0, ends[chosen], labels[kinds[chosen]])
                keyed.append(key=hashes, held_out=np.full(len(hashes), held_out))
        leaks, last_trained = 0, False
        for records, is_first in sorted_marking_firsts(keyed, self._scratch):
            is_held = to_numpy(records["held_out"])
            trained = np.r_[last_trained, ~is_held[is_first]][np.cumsum(is_first)]
            leaks, last_trained = leaks + int(np.count_nonzero(trained & is_held)), trained[-1]
        if leaks:
            warn(
                "the stated splits leak: the training edges hold "
                f"{counted(leaks, 'held-out edge')}, "
                "in the same relation and in one direction or the "
                "other; fractions keep pairs together"
            )


def _next_places(groups: Array, counter: RowCounter, offsets: Array) -> Array:
    places, kept = np.full(len(groups), -1), groups >= 0
    places[kept] = offsets[groups[kept]] + counter.rows(groups[kept])
    return narrowed(places)
