"""Every table of a recipe, read once, in the order that numbering needs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from graphprep.recipe.table_specs import EdgeTable, NodeTable
from graphprep.recipe.type_names import DEFAULT_NODE_TYPE
from graphprep.runtime.errors import InputError, warn
from graphprep.runtime.wording import counted
from graphprep.sources.protocol import Request
from graphprep.sources.source import MAX_RELATIONS
from graphprep.tables.guessing.file_formats import open_rows
from graphprep.tables.guessing.id_columns import end_columns, id_column
from graphprep.tables.ids.mapping import IdMapping
from graphprep.tables.ids.numbering import NumberedNodes, Numbering
from graphprep.tables.ids.positions import Positions
from graphprep.tables.locate import TableFiles
from graphprep.tables.names import Vocabulary, split_name, type_name
from graphprep.tables.opened import OpenedTable, open_table
from graphprep.tables.readers.rows import Rows
from graphprep.tables.spool import Spool, SpoolFolder
from graphprep.tables.staging import IdColumn, NameColumn, StagedRows, Stager

MAX_SPLITS = 256


@dataclass
class StagedTables:
    """All tables, staged, with global IDs in place of their own."""

    # The first node table of a type declares its nodes; a later one only adds columns.
    declaring: list[tuple[OpenedTable[NodeTable], StagedRows]] = field(default_factory=list)
    adding: list[tuple[OpenedTable[NodeTable], StagedRows]] = field(default_factory=list)
    edges: list[tuple[OpenedTable[EdgeTable], StagedRows]] = field(default_factory=list)
    split_lists: dict[str, StagedRows] = field(default_factory=dict)
    relations: Vocabulary = field(
        default_factory=lambda: Vocabulary("relations", MAX_RELATIONS, type_name)
    )
    splits: Vocabulary = field(default_factory=lambda: Vocabulary("splits", MAX_SPLITS, split_name))
    numbered: NumberedNodes = field(default_factory=lambda: NumberedNodes({}))
    # An edge's stated types say which node an ID is; otherwise they are only checked.
    typed: bool = True

    @property
    def staged(self) -> list[StagedRows]:
        tables = (*self.declaring, *self.adding, *self.edges)
        return [*(staged for _, staged in tables), *self.split_lists.values()]


class RecipeReader:
    def __init__(self, request: Request, scratch: SpoolFolder) -> None:
        assert isinstance(request.tree, TableFiles)
        self._request, self._files, recipe = request, request.tree, request.recipe
        self._edges = [open_table(spec, self._files) for spec in recipe.edge_tables]
        self._nodes = [open_table(spec, self._files) for spec in recipe.node_tables]
        self._only_type = _only_type(recipe.node_tables, recipe.edge_tables)
        self._nodes += self._matrix_nodes()
        self._read = StagedTables(typed=self._is_typed())
        numbering: Numbering = IdMapping(scratch, self._read.typed, recipe.dangling == "add")
        if self._are_positions():
            numbering = Positions(scratch)
            self._nodes.sort(key=lambda table: type_name(self._declared_type(table.spec)))
        self._numbering = numbering
        audit = request.audit and isinstance(numbering, IdMapping)
        self._stager = Stager(numbering, scratch, request.budget, request.progress, audit)

    def read(self) -> StagedTables:
        read, numbering, adding = self._read, self._numbering, []
        for table in self._nodes:
            if table.spec.type_column is not None or not self._adds_columns(table.spec):
                read.declaring.append(
                    (table, self._node_table(table, self._declared_type(table.spec)))
                )
            else:
                adding.append(table)
        numbering.end_declarations()
        read.adding = [(t, self._node_table(t, t.spec.type or self._only_type)) for t in adding]
        read.edges = [(table, self._edge_table(table)) for table in self._edges]
        numbering.end_nodes()
        read.split_lists = self._split_lists()
        spooled = [
            (staged, staged.nodes) for staged in read.staged if isinstance(staged.nodes, Spool)
        ]
        read.numbered, resolved = numbering.finish([nodes for _, nodes in spooled])
        for (staged, _), nodes in zip(spooled, resolved, strict=True):
            staged.nodes = nodes
        for note in read.numbered.notes:
            self._request.note(note)
        return read

    def _declared_type(self, spec: NodeTable) -> str:
        return spec.type or self._only_type or DEFAULT_NODE_TYPE

    def _adds_columns(self, spec: NodeTable) -> bool:
        if spec.type is None and self._only_type is None:
            return bool(self._read.declaring) and spec.id is not None
        return self._numbering.is_declared(self._declared_type(spec))

    def _end_types(self, spec: EdgeTable) -> tuple[str | None, str | None]:
        return spec.src_type or self._only_type, spec.dst_type or self._only_type

    def _matrix_nodes(self) -> list[OpenedTable[NodeTable]]:
        """A matrix has nodes for its empty rows too."""
        counts = {self._declared_type(t.spec): _count_of(t) for t in self._nodes}
        implied = []
        for table in self._edges:
            assert table.rows is not None
            for type, size in zip(
                self._end_types(table.spec), table.rows.shape or (), strict=False
            ):
                if type and type not in counts:
                    counts[type] = size
                    implied.append(OpenedTable(NodeTable(type=type, count=size), None, (), {}))
                elif type and counts[type] not in (None, size):
                    cause = (
                        f"it has the shape {table.rows.shape}, but there "
                        f"are {counts[type]:,} nodes of type {type}"
                    )
                    remedy = "Give its rows and columns types of their own: src_type and dst_type."
                    raise InputError(cause, file=table.rows.name, remedy=remedy)
        return implied

    def _is_typed(self) -> bool:
        by_column = [
            (table.spec.src_type_column is not None, table.spec.dst_type_column is not None)
            for table in self._edges
        ]
        untyped = [
            table
            for table, columns in zip(self._edges, by_column, strict=True)
            if not all(
                type or column
                for type, column in zip(self._end_types(table.spec), columns, strict=True)
            )
        ]
        if untyped and (any(map(any, by_column)) or not self._nodes):
            cause = "there are several node types, and it does not say which its edges join"
            raise InputError(
                cause, file=untyped[0].spec.patterns[0], remedy="Give src_type and dst_type."
            )
        later = [t.spec for t in self._nodes[1:] if t.spec.id is not None]
        lacks_type = any(spec.type is None and spec.type_column is None for spec in later)
        return self._only_type is not None or not (untyped or lacks_type)

    def _are_positions(self) -> bool:
        if (
            any(table.spec.id is not None for table in self._nodes)
            or self._request.recipe.dangling == "add"
        ):
            return False
        declared = {self._declared_type(table.spec) for table in self._nodes}
        return all(declared.issuperset(self._end_types(table.spec)) for table in self._edges)

    def _split_column(
        self, table: OpenedTable[NodeTable] | OpenedTable[EdgeTable], may_be_empty: bool
    ) -> dict[str, NameColumn]:
        column = table.position(table.spec.split_column)
        return (
            {} if column is None else {"split": NameColumn(column, self._read.splits, may_be_empty)}
        )

    def _node_table(self, table: OpenedTable[NodeTable], type: str | None) -> StagedRows:
        spec, column = table.spec, table.position(table.spec.id)
        ends = [] if column is None else [IdColumn(column, type, table.position(spec.type_column))]
        if table.rows:
            roles = {"IDs": column, "types": table.position(spec.type_column)}
            names = self._split_column(table, may_be_empty=True)
            staged = self._stage(table.rows, roles, ends, names, table)
        else:
            name = next((array.name for array in table.arrays.values()), "the recipe")
            staged = StagedRows(name, _count_of(table) or 0)
        if spec.count not in (None, staged.rows):
            raise InputError(
                f"it has {staged.rows:,} rows, but its count is {spec.count:,}", file=staged.name
            )
        table.require_rows(staged.rows, staged.name)
        if column is None or (type and not staged.rows and not self._numbering.is_declared(type)):
            staged.nodes = self._numbering.declare_rows(self._declared_type(spec), staged.rows)
        return staged

    def _edge_table(self, table: OpenedTable[EdgeTable]) -> StagedRows:
        spec, rows, at = table.spec, table.rows, table.position
        assert rows is not None
        others = {at(ref) for ref in spec.key_columns()[2:]} | {
            c for f in table.fields for c in f.columns
        }
        columns = end_columns(rows, at(spec.src), at(spec.dst), others)
        type_columns = at(spec.src_type_column), at(spec.dst_type_column)
        ends = list(map(IdColumn, columns, self._end_types(spec), type_columns))
        names = self._split_column(table, may_be_empty=False)
        if (relation := at(spec.relation_column)) is not None:
            names["relation"] = NameColumn(relation, self._read.relations)
        staged = self._stage(
            rows, dict(zip(("sources", "destinations"), columns, strict=True)), ends, names, table
        )
        table.require_rows(staged.rows, staged.name)
        return staged

    def _split_lists(self) -> dict[str, StagedRows]:
        recipe, lists = self._request.recipe, {}
        for name, files in recipe.splits.files.items() if recipe.splits else ():
            assert recipe.splits is not None
            type = (recipe.stated_task and recipe.stated_task.node_type) or self._only_type
            if self._read.typed and (type is None or not self._numbering.is_declared(type)):
                raise InputError("the splits' files need task.node_type to name a node type")
            rows = open_rows(self._files.of(files), recipe.splits)
            end = IdColumn(id_column(rows), type)
            lists[split_name(name)] = self._stage(rows, {name: end.column}, [end], {}, None)
        return lists

    def _stage(
        self,
        rows: Rows,
        roles: dict[str, int | None],
        ends: Sequence[IdColumn],
        names: dict[str, NameColumn],
        table: OpenedTable[NodeTable] | OpenedTable[EdgeTable] | None,
    ) -> StagedRows:
        fields = table.fields if table else ()
        roles |= {f"{what}s": name.column for what, name in names.items()}
        uses = [f"{role} in {rows.label(at)}" for role, at in roles.items() if at is not None]
        uses += ["IDs such as 7.0 are integers"] * any(rows.float_spelling(e.column) for e in ends)
        uses += [kept.describe(rows) for kept in fields]
        used = {
            *roles.values(),
            *(end.type_column for end in ends),
            *(c for f in fields for c in f.columns),
        }
        if unused := [rows.label(at) for at in range(rows.width) if at not in used]:
            uses.append(f"not used: {', '.join(unused[:8])}{', ...' * (len(unused) > 8)}")
        self._request.note(f"{rows.name}: {rows.description}")
        self._request.note(f"  {'; '.join(uses)}")
        staged = self._stager.stage(rows, ends, names, fields)
        skipped = "".join(
            f", {counted(n, f'{what} line')} skipped" for what, n in staged.skipped.items()
        )
        self._request.note(f"  {counted(staged.rows, 'row')}{skipped}")
        if not staged.rows:
            warn(f"{rows.name} has no rows")
        if staged.last_id.lower() in ("total", "totals", "grand total", "sum"):
            warn(f"{rows.name} ends in a row {staged.last_id!r}, which is read like the others")
        return staged


def _count_of(table: OpenedTable[NodeTable]) -> int | None:
    """Where it is known before any table is read."""
    return next((array.rows for array in table.arrays.values()), table.spec.count)


def _only_type(nodes: Sequence[NodeTable], edges: Sequence[EdgeTable]) -> str | None:
    """The one node type, unless the recipe has several."""
    columns = [spec.type_column for spec in nodes]
    columns += [ref for spec in edges for ref in (spec.src_type_column, spec.dst_type_column)]
    stated = {spec.type for spec in nodes} | {
        t for spec in edges for t in (spec.src_type, spec.dst_type)
    }
    types = sorted(filter(None, stated)) or [DEFAULT_NODE_TYPE]
    return types[0] if len(types) == 1 and columns.count(None) == len(columns) else None
