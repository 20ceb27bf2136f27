"""What a column of labels says about the task: classes, several binary tasks, or a regression."""

import math
from dataclasses import dataclass, replace

import numpy as np

from graphprep.recipe.task import Task
from graphprep.runtime.doubts import doubt
from graphprep.runtime.dtypes import Array
from graphprep.sources.graphbolt.table_views import Mapped
from graphprep.sources.io.table import ChunkOptions, Table
from graphprep.sources.protocol import Request
from graphprep.sources.source import ClassLabels, Column


@dataclass
class _LabelRange:
    low: float = math.inf
    high: float = -math.inf
    has_zero: bool = False
    has_nan: bool = False
    has_fractions: bool = False


def labels_and_task(
    request: Request, column: Column, node_type: str | None, classes: bool | None
) -> tuple[Column, Task]:
    """Labels without a `node_type` are of graphs. `classes` is None if the format does not say."""
    table, width = column.table, max(math.prod(column.table.row_shape), 1)
    level, count = "node" if node_type else "graph", None
    if column.vocabulary is not None:
        kind, count = "multiclass", len(column.vocabulary)
    elif classes is False:
        kind = "regression"
    else:
        found = _scan(request, table)
        kind = "multiclass" if classes and width == 1 else _kind(table, width, found)
        is_signs = (found.low, found.high, found.has_zero) == (-1, 1, False)
        if kind == "multiclass" and is_signs and not found.has_nan:
            doubt(
                f"the labels in {table.name.rpartition('/')[2]} are -1 and 1, which are read as "
                "two classes, 0 and 1; -1 is no label only among classes that count from 0"
            )
            column, count = Column(Mapped(table, _from_signs), vocabulary=("-1", "1")), 2
    if kind == "binary":
        count = 2
    labels = None if kind == "regression" else ClassLabels(count)
    task = Task(level=level, kind=kind, num_tasks=width, num_classes=count, node_type=node_type)
    return replace(column, classes=labels, is_label=True, store_as=None), task


def _kind(table: Table, width: int, found: _LabelRange) -> str:
    if found.has_fractions or found.low > found.high:
        return "regression"
    dtype = np.dtype(table.dtype or np.int64)
    if found.low >= 0 and found.high <= 1 and (width > 1 or dtype.kind in "fb"):
        return "binary"
    if width > 1:
        return "regression"
    # NaN is the usual reason for classes to be floats.
    if found.low >= -1 and found.high < 2**31 - 1 and (dtype.kind != "f" or found.has_nan):
        return "multiclass"
    if (found.low, found.high, found.has_zero) == (-1, 1, False):
        return "multiclass"
    if dtype.kind != "f" or (found.low >= -1 and found.high < (table.rows or 0) / 2):
        doubt(
            f"the labels in {table.name.rpartition('/')[2]} are whole numbers, and are read as a "
            "regression; classes must be integers from 0 up, with -1 for none"
        )
    return "regression"


def _scan(request: Request, table: Table) -> _LabelRange:
    found = _LabelRange()
    for chunk in table.chunks(ChunkOptions(request.budget.chunk_bytes, request.scratch)):
        values = chunk.decode().astype(np.float64)
        present = values[~np.isnan(values)]
        found.has_nan |= present.size < values.size
        found.has_zero |= not present.all()
        found.has_fractions |= bool((np.floor(present) < present).any() or np.isinf(present).any())
        found.low, found.high = present.min(initial=found.low), present.max(initial=found.high)
    return found


def _from_signs(labels: Array) -> Array:
    return np.asarray(np.maximum(labels, 0))
