"""MATLAB's `.mat` files, which `scipy.io` reads whole."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from graphprep.runtime.budget import beyond_budget
from graphprep.runtime.errors import InputError
from graphprep.sources.arrays.graph import graph_of_arrays
from graphprep.sources.arrays.members import LoadedArray, NamedArray, SparseArray, csr_tables
from graphprep.sources.arrays.names import ArrayNames
from graphprep.sources.landmarks import lone_file, named_origin
from graphprep.sources.protocol import Origin, Request, SourceFormat
from graphprep.sources.source import Source

_HEADER_BYTES = 128
_COMPRESSED = 15
# scipy holds a variable as it is stored and as arrays, and a sparse one is copied into rows.
_COPIES = 4
# A longer cell array holds a value for each node or graph, and not a few views of one graph.
_MOST_CELLS = 64


def _recognise(path: Path) -> Origin | None:
    """The name alone will not do, because text is often called `.mat` too."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    if header[124:] in (b"\0\2IM", b"\2\0MI"):
        remedy = "In MATLAB, load it and save it again with save('graph.mat', '-v7')."
        cause = "it is a MATLAB 7.3 file, which is HDF5; graphprep reads versions 5 to 7"
        raise InputError(cause, file=path, remedy=remedy)
    if header[124:] in (b"\0\1IM", b"\1\0MI"):
        return named_origin(path.stem, "mat", path)
    return None


def _open(request: Request) -> Source:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    (path,) = request.tree.on_disk
    try:
        needed = _COPIES * _inflated_size(path)
        if needed > request.budget.spare_bytes:
            raise beyond_budget(f"reading {path}", needed, needed)
        variables = loadmat(path, appendmat=False)
    except (MatReadError, OSError, TypeError, ValueError, struct.error, zlib.error) as error:
        cause = f"it is not a whole MATLAB file: {error}"
        raise InputError(cause, file=path, remedy="Download or copy it again.") from error
    arrays: dict[str, NamedArray] = {}
    unread = {}
    for variable in [name for name in variables if not name.startswith("__")]:
        for name, value in _flattened(variable, variables.pop(variable)):
            where = f"{path}[{name}]"
            if value.dtype.kind not in "biufU":
                unread[name] = "neither real numbers nor text"
            elif hasattr(value, "tocsr") and 1 not in value.shape:
                arrays[name] = SparseArray(csr_tables(where, _checked(value, where)))
            elif hasattr(value, "tocsr"):
                arrays[name] = LoadedArray(where, _checked(value, where).toarray().ravel())
            elif value.dtype.kind == "U":
                # MATLAB pads the rows of a matrix of characters.
                arrays[name] = LoadedArray(where, np.char.rstrip(value))
            else:
                # MATLAB has no arrays of one dimension.
                is_vector = value.ndim == 2 and 1 in value.shape
                arrays[name] = LoadedArray(where, value.ravel() if is_vector else value)
    return graph_of_arrays(ArrayNames(request, str(path), arrays, unread, from_matlab=True))


def _checked(matrix: Any, name: str) -> Any:
    """scipy trusts the indices of a matrix that it converts."""
    try:
        matrix.check_format()
    except ValueError as error:
        raise InputError(f"not a valid sparse matrix: {error}", file=name) from error
    return matrix


def _flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The arrays inside structs and cells, as `Problem.A` and `views_1`."""
    if value.dtype.names and value.size == 1 and type(value) is np.ndarray:
        for field in value.dtype.names:
            yield from _flattened(f"{name}.{field}", value[field].item())
    elif value.dtype != object or not all(hasattr(cell, "dtype") for cell in value.flat):
        yield name, value
    elif all(cell.dtype.kind == "U" and cell.size <= 1 for cell in value.flat):
        yield name, np.array(["".join(cell.flat) for cell in value.flat], str)
    elif value.size <= _MOST_CELLS:
        for number, cell in enumerate(value.flat, 1):
            yield from _flattened(f"{name}_{number}", cell)
    else:
        yield name, value


def _inflated_size(path: Path) -> int:
    """Each variable starts with a tag that gives its size, also where it is compressed."""
    total = 0
    with path.open("rb") as file:
        tag = struct.Struct("<II" if file.read(_HEADER_BYTES).endswith(b"IM") else ">II")
        while len(start := file.read(tag.size)) == tag.size:
            kind, size = tag.unpack(start)
            end = file.tell() + size
            if kind == _COMPRESSED:
                _, size = tag.unpack(zlib.decompressobj().decompress(file.read(2**12), tag.size))
            total += size
            file.seek(end)
    return total


FORMAT = SourceFormat(("mat",), lone_file, _open, _recognise)
