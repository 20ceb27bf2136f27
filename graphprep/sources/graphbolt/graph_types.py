"""The graph of either form, as the rest of the reader sees it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from graphprep.recipe.type_names import GRAPHS, TRIPLES, endpoints
from graphprep.runtime.errors import InputError
from graphprep.sources.io.table import Table
from graphprep.sources.source import EdgeList, Relation, edge_type_name
from graphprep.store.manifest import ArrayKey


@dataclass(frozen=True)
class OnDiskGraph:
    nodes: dict[str, int]
    relations: dict[str, Relation]
    edge_lists: Sequence[EdgeList]
    # Node and edge attributes, with a row for each node or edge row of their type.
    attributes: Sequence[tuple[ArrayKey, Table]]


def type_among(type: str | None, known: Collection[str], what: str, file: str) -> str:
    """An entry may leave out its type where there is only one."""
    if type is None and len(known) == 1:
        return next(iter(known))
    if type is None or type not in known:
        found = "no type" if type is None else f"the type {type!r}"
        raise InputError(f"{what} has {found}, but the graph has {', '.join(known)}", file=file)
    return type


def check_type_names(nodes: Sequence[str], edges: Sequence[str], file: str) -> None:
    for names in (nodes, edges):
        if len(set(names)) < len(names):
            repeated = next(name for name in names if names.count(name) > 1)
            raise InputError(f"the type {repeated!r} is listed twice", file=file)
    for name in nodes:
        if not name or ":" in name or name in (GRAPHS, TRIPLES):
            raise InputError(f"a node type cannot be named {name!r}", file=file)
    for name in edges:
        for end in endpoints(edge_type_name(name.split(":"), file)):
            type_among(end, nodes, f"an end of {name}", file)
