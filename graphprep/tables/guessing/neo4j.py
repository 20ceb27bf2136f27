"""The header of Neo4j's CSV, in which `name:ROLE(space)` says what a column is."""

import re

from graphprep.tables.readers.rows import Rows

_FIELD = re.compile(r"[^:]*:(?P<role>[a-z_]+)(\{.*\})?(\((?P<space>.*)\))?(\{.*\})?", re.IGNORECASE)


def marked(rows: Rows, role: str) -> list[int]:
    """`role` is ID, LABEL, START_ID, END_ID, TYPE or IGNORE."""
    fields = (_FIELD.fullmatch(name) for name in rows.names or ())
    return [at for at, field in enumerate(fields) if field and field["role"].upper() == role]


def id_space(rows: Rows, column: int) -> str | None:
    """IDs are unique only within their space."""
    field = _FIELD.fullmatch(rows.names[column]) if rows.names else None
    return field["space"] if field else None
