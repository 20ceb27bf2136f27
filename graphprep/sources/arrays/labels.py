"""Node labels as files of arrays have them: one-hot, as doubles, or counted from 1."""

from functools import partial

import numpy as np

from graphprep.runtime.doubts import doubt
from graphprep.runtime.dtypes import Array
from graphprep.sources.arrays.members import NamedArray, SparseArray, decoded
from graphprep.sources.arrays.names import ArrayNames
from graphprep.sources.assembly import Assembly
from graphprep.sources.graphbolt.table_views import Mapped
from graphprep.sources.io.table import Table

# Fewer classes than this are believed, however few the nodes are.
_MANY_CLASSES = 1000


def add_node_labels(names: ArrayNames, assembly: Assembly, array: NamedArray, count: int) -> None:
    if len(array.shape) == 2 and 1 not in array.shape and array.dtype.kind in "biuf":
        transposed = array.shape[0] != count and not isinstance(array, SparseArray)
        _add_matrix(names, assembly, array.table(transposed))
        return
    values = array.load(names.request).ravel()
    if values.dtype.kind not in "iuf" or not values.size:
        assembly.add_labels("node_data", values)
        return
    distinct = np.unique(values)
    is_whole = bool((np.isfinite(distinct) & (np.floor(distinct) == distinct)).all())
    words = _class_names(names)
    if is_whole and distinct[-1] >= max(count, _MANY_CLASSES) and not words:
        doubt(
            f"the labels reach {int(distinct[-1]):,}, which is more than there are nodes, so they "
            "are read as a regression; number them from 0 if they are classes",
            file=names.file,
        )
        assembly.add_labels("node_data", values, classes=False)
        return
    # MATLAB's numbers are doubles, whatever they stand for.
    if is_whole and (names.from_matlab or words):
        values = values.astype(np.int64)
    from_one = distinct[-1] == len(words) if words else names.from_matlab
    if is_whole and from_one and np.array_equal(distinct, np.arange(len(distinct)) + 1):
        names.request.note("  the classes count from 1, and are stored from 0")
        values, words = values - 1, words or [str(int(value)) for value in distinct]
    assembly.add_labels("node_data", values, vocabulary=words or None)


def _class_names(names: ArrayNames) -> list[str]:
    found = names.take("class names", "the names of the classes")
    return list(map(str, found.load(names.request).ravel())) if found else []


def _add_matrix(names: ArrayNames, assembly: Assembly, table: Table) -> None:
    is_binary = is_one_hot = True
    for rows in decoded(names.request, table):
        is_binary &= bool(np.isin(rows, (0, 1)).all())
        is_one_hot &= bool((np.count_nonzero(rows, axis=1) == 1).all())
    words = None
    if is_binary and is_one_hot:
        names.request.note("  the labels are one-hot, and are stored as classes")
        words = _class_names(names) or list(map(str, range(table.row_shape[0])))
        table = Mapped(table, _class_of_row)
        table.dtype, table.row_shape = np.dtype(np.int64), ()
    elif is_binary:
        table = Mapped(table, partial(np.asarray, dtype=np.int64))
        table.dtype = np.dtype(np.int64)
    assembly.add_labels("node_data", table, vocabulary=words)


def _class_of_row(rows: Array) -> Array:
    return np.asarray(rows.argmax(axis=1))
