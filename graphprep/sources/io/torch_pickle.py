"""`.pt` files, zip and legacy, read without torch.

The unpickler resolves only the names in `_GLOBALS`, and each of those is a stand-in that records
its arguments: no NumPy or torch constructor ever sees the file's data.
"""

import io
import math
import pickle
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from graphprep.runtime.budget import memory_to_spare
from graphprep.runtime.dtypes import Array, DType
from graphprep.runtime.errors import GraphprepError, InputError, LimitError
from graphprep.runtime.progress import silent
from graphprep.runtime.sizes import format_size
from graphprep.sources.io.pickle_cost import PER_ARRAY_BYTE, decoding_bytes
from graphprep.sources.io.tree import File

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
# The magic number, a version, the system, the object and its storages' keys.
_LEGACY_PICKLES = 5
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
class Storage:
    key: str
    dtype: DType
    # A legacy file holds the data after the object, so tensors are filled in last.
    data: bytes = b""


@dataclass
class PickledTensor:
    storage: Storage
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
    "torch._utils._rebuild_tensor_v2": lambda *arguments: PickledTensor(*arguments[:4]),
}


class Unpickler(pickle.Unpickler):
    def __init__(
        self, stream: IO[bytes], storages: dict[str, Storage], classes: Mapping[str, type] = {}
    ) -> None:
        """`classes` are further stand-ins, by the names that they replace."""
        super().__init__(stream)
        self._storages, self._globals = storages, _GLOBALS | dict(classes)

    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in self._globals:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is not allowed")
        return self._globals[f"{module}.{name}"]

    def persistent_load(self, identity: Any) -> Storage:
        _, code, key, *_ = identity
        if code not in _STORAGE_DTYPES.values():
            raise pickle.UnpicklingError("a tensor has an unknown storage type")
        return self._storages.setdefault(key, Storage(key, np.dtype(code)))


def require_memory_to_unpickle(files: Iterable[File], memory: int) -> None:
    """Refuse at once if any of these pickles is too large to decode."""
    needs = ((memory_needed(file), file.name) for file in files)
    needed, name = max(needs, default=(0, ""))
    if needed > memory:
        cause = f"a pickle cannot be streamed, and this needs up to {format_size(needed)} to decode"
        remedy = f"Use --memory {memory_to_spare(needed)} or more."
        raise LimitError(cause, file=name, remedy=remedy)


def memory_needed(file: File) -> int:
    """The bytes needed to decode the file and turn its lists into arrays, found in one pass."""
    if not _is_zip(file):
        with file.open() as stream:
            return decoding_bytes(stream, file.size, _LEGACY_PICKLES)
    needed = 0
    for name, member in file.members(silent).items():
        if name.endswith("/data.pkl"):
            with member.open() as stream:
                needed += decoding_bytes(stream, member.size, 1)
        else:
            needed += PER_ARRAY_BYTE * member.size
    return needed


def read_pt(file: File, memory: int) -> Any:
    """The saved object, with tensors as NumPy arrays. `memory` is what decoding may use."""
    require_memory_to_unpickle([file], memory)
    with file.open() as stream:
        saved = io.BytesIO(stream.read())
    with unpickling(file.name):
        return _resolve(_read_zip(saved) if _is_zip(file) else _read_legacy(saved))


@contextmanager
def unpickling(name: str) -> Iterator[None]:
    try:
        yield
    except GraphprepError:
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise InputError(f"not a readable .pt file: {error}", file=name) from error


def legacy_object(stream: IO[bytes], storages: dict[str, Storage]) -> tuple[Any, list[str]]:
    """The saved object, and the keys of the storages that follow it in `stream`."""
    if Unpickler(stream, storages).load() != _LEGACY_MAGIC:
        raise pickle.UnpicklingError("torch.save did not write it")
    _protocol, _system, saved, keys = (Unpickler(stream, storages).load() for _ in range(4))
    return saved, keys


def _is_zip(file: File) -> bool:
    with file.open() as stream:
        return stream.read(2) == b"PK"


def _read_zip(content: IO[bytes]) -> Any:
    storages: dict[str, Storage] = {}
    with zipfile.ZipFile(content) as archive:
        prefix = archive.namelist()[0].partition("/")[0]
        with archive.open(f"{prefix}/data.pkl") as pickled:
            saved = Unpickler(pickled, storages).load()
        for key, storage in storages.items():
            storage.data = archive.read(f"{prefix}/data/{key}")
    return saved


def _read_legacy(stream: IO[bytes]) -> Any:
    storages: dict[str, Storage] = {}
    saved, keys = legacy_object(stream, storages)
    for key in keys:
        storage = storages[key]
        count = int.from_bytes(stream.read(8), "little")
        storage.data = stream.read(count * storage.dtype.itemsize)
    return saved


def _resolve(value: Any) -> Any:
    """Replace stand-ins with arrays. It works in place, as a list may hold millions of numbers."""
    if isinstance(value, _NumpyArray):
        return value.values
    if isinstance(value, PickledTensor):
        return value.resolve()
    if isinstance(value, tuple):
        value = list(value)
    if isinstance(value, dict | list):
        entries = value.items() if isinstance(value, dict) else enumerate(value)
        for key, item in entries:
            if not isinstance(item, (int, str)):
                value[key] = _resolve(item)
    return value
