"""Whether a NumPy array has an edge in each row or in each column."""

from collections.abc import Sequence
from pathlib import Path

from graphprep.recipe.table_specs import ReadOptions
from graphprep.runtime.errors import InputError
from graphprep.tables.readers.numpy_files import ArrayRows
from graphprep.tables.readers.rows import FileFormat, Rows
from graphprep.tables.readers.shards import first_bytes

_WIDEST_EDGE_ROW = 4


def _axis(shape: tuple[int, ...], path: Path) -> str:
    rows, width = shape
    if (rows == 2) != (width == 2):
        return "rows" if width == 2 else "columns"
    if min(shape) <= _WIDEST_EDGE_ROW < max(shape):
        return "rows" if width < rows else "columns"
    raise InputError(
        f"an array of shape {shape} could hold an edge in each row or in each column",
        file=path,
        remedy="Say which with --edges-in rows or --edges-in columns. "
        "An adjacency matrix must be sparse, as scipy.sparse.save_npz writes it.",
    )


def _is_array(path: Path, _: ReadOptions) -> bool:
    return path.suffix.lower() in (".npy", ".npz") or first_bytes(path, 6) == b"\x93NUMPY"


def _open(files: Sequence[Path], options: ReadOptions, _: Sequence[str]) -> Rows:
    return ArrayRows(files, lambda shape: options.edges_in or _axis(shape, files[0]))


FORMAT = FileFormat("NumPy", _is_array, _open)
