"""Times are stored as integers, so columns of one name count in one unit in all tables."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from graphprep.runtime.errors import warn
from graphprep.tables.opened import OpenedTable, T
from graphprep.tables.readers.times import finest_unit


class TimeUnits:
    def __init__(self, tables: Iterable[OpenedTable[Any]]) -> None:
        found = defaultdict(list)
        for table in tables:
            for kept in table.fields:
                if kept.unit:
                    found[kept.name].append(kept.unit)
        self._units = {name: finest_unit(units) for name, units in found.items()}
        if len(set(self._units.values())) > 1:
            shown = ", ".join(f"{name} in {unit}" for name, unit in self._units.items())
            warn(f"times count in different units, so convert them before comparing: {shown}")

    def applied(self, tables: Sequence[OpenedTable[T]]) -> list[OpenedTable[T]]:
        result = []
        for table in tables:
            fields = [replace(f, unit=self._units[f.name]) if f.unit else f for f in table.fields]
            result.append(replace(table, fields=fields))
        return result
