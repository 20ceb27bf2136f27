"""`.pt` files, zip and legacy, read without torch.

The unpickler resolves only the names in `_GLOBALS`, and each of those is a stand-in that records
its arguments: no NumPy or torch constructor ever sees the file's data.
"""

import io
import math
import pickle
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from graphprep.budget import memory_to_spare
from graphprep.dtypes import Array, DType
from graphprep.errors import GraphprepError, InputError, LimitError
from graphprep.sizes import format_size
from graphprep.sources.tree import File

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
# The file, then NumPy's bytes as UTF-8, as a string and as bytes again, and some slack.
_MEMORY_PER_BYTE = 5
_STORAGE_DTYPES = {
    "Long": "<i8", "Int": "<i4", "Short": "<i2", "Char": "i1", "Byte": "u1", "Bool": "?",
    "Double": "<f8", "Float": "<f4", "Half": "<f2",
}  # fmt: skip


class _DType:
    def __init__(self, code: str, *_: object) -> None:
        self.code, self.order = code, "|"

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.order = state[1]

    def resolve(self) -> DType:
        dtype: DType = np.dtype(self.order + self.code)
        if dtype.kind not in "biufU":
            raise pickle.UnpicklingError(f"arrays of {dtype} are not allowed")
        return dtype


class _NumpyArray:
    def __init__(self, *_: object) -> None:
        self.values: Array = np.empty(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, dtype, fortran_order, data = state
        self.values = _from_buffer(data, dtype, shape, "F" if fortran_order else "C")


@dataclass
class _Storage:
    dtype: DType
    # A legacy file holds the data after the object, so tensors are filled in last.
    data: bytes = b""


@dataclass
class _Tensor:
    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def resolve(self) -> Array:
        dtype, data = self.storage.dtype, self.storage.data
        if math.prod(self.shape) == 0:
            return np.empty(self.shape, dtype)
        if math.prod(self.shape) * dtype.itemsize > len(data):
            raise pickle.UnpicklingError("a tensor is larger than its storage")
        # The constructor checks the offset and strides against the buffer.
        strides = tuple(stride * dtype.itemsize for stride in self.strides)
        return np.ndarray(self.shape, dtype, data, self.offset * dtype.itemsize, strides)


def _from_buffer(data: bytes, dtype: _DType, shape: tuple[int, ...], order: Any) -> Array:
    return np.frombuffer(data, dtype.resolve()).reshape(shape, order=order)


_NUMPY_GLOBALS = {
    "multiarray._reconstruct": _NumpyArray,
    "multiarray.scalar": lambda dtype, data: _from_buffer(data, dtype, (), "C").item(),
    "numeric._frombuffer": _from_buffer,
}
_GLOBALS: dict[str, Any] = {
    **{f"numpy.{core}.{n}": f for core in ("core", "_core") for n, f in _NUMPY_GLOBALS.items()},
    **{f"torch.{name}Storage": code for name, code in _STORAGE_DTYPES.items()},
    "numpy.ndarray": None,
    "numpy.dtype": _DType,
    "_codecs.encode": lambda text, _encoding: text.encode("latin-1"),
    "__builtin__.bytes": lambda: b"",
    "builtins.bytes": lambda: b"",
    "collections.OrderedDict": dict,
    "torch._utils._rebuild_tensor_v2": lambda *arguments: _Tensor(*arguments[:4]),
}


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: IO[bytes], storages: dict[str, _Storage]) -> None:
        super().__init__(stream)
        self._storages = storages

    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in _GLOBALS:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is not allowed")
        return _GLOBALS[f"{module}.{name}"]

    def persistent_load(self, identity: Any) -> _Storage:
        _, code, key, *_ = identity
        if code not in _STORAGE_DTYPES.values():
            raise pickle.UnpicklingError("a tensor has an unknown storage type")
        return self._storages.setdefault(key, _Storage(np.dtype(code)))


def require_memory(files: Iterable[File], memory: int) -> None:
    """Refuse at once if any of these pickles is too large to decode."""
    if largest := max(files, key=lambda file: file.size, default=None):
        _check_memory(largest.size, largest, memory)


def read_pt(file: File, memory: int) -> Any:
    """The saved object, with tensors as NumPy arrays. `memory` is what decoding may use."""
    require_memory([file], memory)
    with file.open() as stream:
        content = stream.read()
    try:
        saved = io.BytesIO(content)
        return _resolve(
            _read_zip(saved, file, memory) if content[:2] == b"PK" else _read_legacy(saved)
        )
    except GraphprepError:
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise InputError(f"not a readable .pt file: {error}", file=file.name) from error


def _check_memory(size: int, file: File, memory: int) -> None:
    if (needed := size * _MEMORY_PER_BYTE) > memory:
        raise LimitError(
            f"a pickle cannot be streamed, and this needs up to {format_size(needed)} to decode",
            file=file.name,
            remedy=f"Use --memory {memory_to_spare(needed)} or more.",
        )


def _read_zip(content: IO[bytes], file: File, memory: int) -> Any:
    storages: dict[str, _Storage] = {}
    with zipfile.ZipFile(content) as archive:
        _check_memory(sum(member.file_size for member in archive.infolist()), file, memory)
        prefix = archive.namelist()[0].partition("/")[0]
        with archive.open(f"{prefix}/data.pkl") as pickled:
            saved = _Unpickler(pickled, storages).load()
        for key, storage in storages.items():
            storage.data = archive.read(f"{prefix}/data/{key}")
    return saved


def _read_legacy(stream: IO[bytes]) -> Any:
    storages: dict[str, _Storage] = {}
    if _Unpickler(stream, storages).load() != _LEGACY_MAGIC:
        raise pickle.UnpicklingError("torch.save did not write it")
    _protocol, _system, saved, keys = (_Unpickler(stream, storages).load() for _ in range(4))
    for key in keys:
        storage = storages[key]
        count = int.from_bytes(stream.read(8), "little")
        storage.data = stream.read(count * storage.dtype.itemsize)
    return saved


def _resolve(value: Any) -> Any:
    if isinstance(value, _NumpyArray):
        return value.values
    if isinstance(value, _Tensor):
        return value.resolve()
    if isinstance(value, dict):
        return {key: _resolve(item) for key, item in value.items()}
    return [_resolve(item) for item in value] if isinstance(value, list | tuple) else value
