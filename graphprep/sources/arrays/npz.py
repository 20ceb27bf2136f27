"""`.npz` files of several named arrays. A pickled member is never read past its header."""

import io
import re
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import InputError
from graphprep.runtime.sizes import MIB
from graphprep.sources.arrays.graph import graph_of_arrays
from graphprep.sources.arrays.members import NamedArray, SparseArray, csr_tables
from graphprep.sources.arrays.names import ArrayNames
from graphprep.sources.arrays.sparse import CsrTables
from graphprep.sources.io.array_table import ArrayTable
from graphprep.sources.io.npy_table import NpyTable, read_header, shape_of
from graphprep.sources.io.table import ChunkOptions, Table
from graphprep.sources.io.tree import File, zip_members
from graphprep.sources.landmarks import lone_file, named_origin
from graphprep.sources.protocol import Origin, Request, SourceFormat
from graphprep.sources.source import Source
from graphprep.store.manifest import Transforms

_PARTS = ("data", "indices", "indptr", "row", "col", "shape", "format")
_HETEROPHILOUS = {"edges.npy", "node_features.npy", "node_labels.npy", "train_masks.npy"}


class _NpzMember(NamedArray):
    def __init__(self, file: File) -> None:
        self._file, self.name = file, file.name
        with file.open() as stream:
            self.shape, _, self.dtype = read_header(stream, file.name)

    def table(self, transposed: bool = False) -> Table:
        return NpyTable(self._file, transposed=transposed)

    def _whole(self, request: Request) -> Array:
        with self._file.open() as stream:
            content = io.BytesIO(stream.read())
        try:
            values: Array = np.load(content, allow_pickle=False)
        except ValueError as error:
            raise InputError(f"not a valid array: {error}", file=self.name) from error
        return np.char.decode(values, errors="replace") if values.dtype.kind == "S" else values


def _recognise(path: Path) -> Origin | None:
    """One array, and what `scipy.sparse.save_npz` writes, are tables."""
    if path.suffix.lower() != ".npz" or not zipfile.is_zipfile(path):
        return None
    members = zip_members(path)
    if len(members) < 2 or {"format.npy", "shape.npy"} <= members.keys():
        return None
    is_undirected = _is_undirected(members)
    # Without `dedup`, a loop would be stored twice.
    transforms = Transforms(reverse_edges=is_undirected, dedup=is_undirected)
    return replace(named_origin(path.stem, "npz", path), transforms=transforms)


def _is_undirected(members: dict[str, File]) -> bool:
    """The heterophilous sets list an undirected edge once, from its lower end to its higher.

    Their directed variants have the same names, and edges that run downwards.
    """
    if not members.keys() >= _HETEROPHILOUS or shape_of(members["edges.npy"])[1:] != (2,):
        return False
    chunks = NpyTable(members["edges.npy"]).chunks(ChunkOptions(MIB))
    return all(np.less_equal(*chunk.decode().T).all() for chunk in chunks)


def _open(request: Request) -> Source:
    (file,) = request.tree.files.values()
    arrays: dict[str, NamedArray] = {}
    members, unread = file.members(request.progress), {}
    for name, member in members.items():
        if not name.endswith(".npy"):
            unread[name] = "no array"
        elif (array := _NpzMember(member)).dtype.hasobject:
            unread[name.removesuffix(".npy")] = "a pickle, which is never loaded"
        else:
            arrays[name.removesuffix(".npy")] = array
    for name in list(arrays):
        if match := re.fullmatch(r"(.+[._])?(indptr|row)", name):
            _join_parts(request, arrays, match[1] or "", file.name)
    return graph_of_arrays(
        ArrayNames(request, file.name, arrays, unread, is_undirected=_is_undirected(members))
    )


def _join_parts(request: Request, arrays: dict[str, NamedArray], prefix: str, file: str) -> None:
    """Replace `adj_data`, `adj_indices` and so on by the sparse matrix `adj`."""
    parts = {part: arrays[prefix + part] for part in _PARTS if prefix + part in arrays}
    is_coo = {"row", "col", "data", "shape"} <= parts.keys()
    if not (is_coo or {"indices", "indptr"} <= parts.keys()):
        return
    name = prefix[:-1] or "adj"
    where = f"{file}[{name}]"
    layout = "coo" if is_coo else "csr"
    if "format" in parts:
        layout = str(parts["format"].load(request).item())
    if "shape" in parts:
        shape = parts["shape"].load(request).ravel().tolist()
    else:
        shape = [parts["indptr"].shape[0] - 1] * 2
    if len(shape) != 2 or layout not in ("csr", "csc", "coo") or min(shape) < 0:
        raise InputError(f"it is a {layout} matrix of shape {shape}", file=where)
    size = (int(shape[0]), int(shape[1]))
    if layout == "csr":
        indices = parts["indices"]
        ones = ArrayTable(where, np.broadcast_to(np.float32(1), indices.shape))
        data = parts["data"].table() if "data" in parts else ones
        matrix = CsrTables(where, size, data, indices.table(), parts["indptr"].table())
    else:
        matrix = _sorted_by_row(request, where, parts, layout, size)
    for part in parts:
        del arrays[prefix + part]
    arrays[name] = SparseArray(matrix)


def _sorted_by_row(
    request: Request, name: str, parts: dict[str, NamedArray], layout: str, shape: tuple[int, int]
) -> CsrTables:
    from scipy import sparse

    held = {part: array.load(request) for part, array in parts.items()}
    try:
        if layout == "coo":
            matrix = sparse.coo_array((held["data"], (held["row"], held["col"])), shape)
        else:
            matrix = sparse.csc_array((held["data"], held["indices"], held["indptr"]), shape)
            matrix.check_format()
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"not a valid {layout} matrix: {error}", file=name) from error
    return csr_tables(name, matrix)


FORMAT = SourceFormat(("npz",), lone_file, _open, _recognise)
