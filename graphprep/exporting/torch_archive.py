"""`torch.save`'s file for a GraphBolt graph, written without torch and a chunk at a time."""

import math
import pickle
import struct
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from graphprep.runtime.dtypes import Array, DType, as_bytes

_STORAGES = {"uint8": "Byte", "int16": "Short", "int32": "Int", "int64": "Long"}
_GRAPH = "dgl.graphbolt.impl.fused_csc_sampling_graph", "FusedCSCSamplingGraph"
_NATIVE_GRAPH = "__torch__.torch.classes.graphbolt.FusedCSCSamplingGraph"
# Of GraphBolt's serialisation, the same from DGL 2.1 on.
_STATE_VERSION = 6199


@dataclass(frozen=True)
class StreamedTensor:
    """A scalar or a 1-D tensor whose values arrive in chunks."""

    dtype: DType
    shape: tuple[int, ...]
    chunks: Iterable[Array]

    @classmethod
    def of(cls, values: int | list[int]) -> "StreamedTensor":
        array = np.array(values, np.int64)
        return cls(array.dtype, array.shape, [array])


def save_graph(
    path: Path, arrays: dict[str, StreamedTensor], groups: dict[str, dict[str, StreamedTensor]]
) -> None:
    """`groups` are the graph's dictionaries, such as `edge_attributes`."""
    version = {"version_number": StreamedTensor.of([_STATE_VERSION])}
    pickler = _Pickler()
    state = {"independent_tensors": version | arrays} | groups
    native = _instance("torch", "ScriptObject", pickler.dump((state, _NATIVE_GRAPH)))
    graph = _instance(*_GRAPH, pickler.dump({"_c_csc_graph": native}))
    with zipfile.ZipFile(path, "w") as archive:
        small = {"data.pkl": b"\x80\x02" + graph + b".", "byteorder": b"little", "version": b"3\n"}
        for name, content in small.items():
            archive.writestr(zipfile.ZipInfo(f"archive/{name}"), content)
        for key, tensor in enumerate(pickler.tensors):
            with archive.open(zipfile.ZipInfo(f"archive/data/{key}"), "w", force_zip64=True) as out:
                for chunk in tensor.chunks:
                    out.write(as_bytes(chunk))


class _Pickler:
    """Protocol 2. The standard pickler would import every class that it names."""

    def __init__(self) -> None:
        self.tensors: list[StreamedTensor] = []

    def dump(self, value: object) -> bytes:
        """Bytes are opcodes already."""
        match value:
            case bytes():
                return value
            case int():
                return pickle.LONG1 + struct.pack("<Bq", 8, value)
            case str():
                return pickle.BINUNICODE + struct.pack("<I", len(value.encode())) + value.encode()
            case tuple():
                return pickle.MARK + b"".join(map(self.dump, value)) + pickle.TUPLE
            case dict():
                items = b"".join(self.dump(part) for item in value.items() for part in item)
                return pickle.EMPTY_DICT + pickle.MARK + items + pickle.SETITEMS
            case StreamedTensor():
                return self._tensor(value)
        raise TypeError(type(value))

    def _tensor(self, tensor: StreamedTensor) -> bytes:
        kind = _global("torch", f"{_STORAGES[tensor.dtype.name]}Storage")
        record = "storage", kind, str(len(self.tensors)), "cpu", math.prod(tensor.shape)
        self.tensors.append(tensor)
        storage = self.dump(record) + pickle.BINPERSID
        hooks = _global("collections", "OrderedDict") + pickle.EMPTY_TUPLE + pickle.REDUCE
        arguments = storage, 0, tensor.shape, (1,) * len(tensor.shape), pickle.NEWFALSE, hooks
        return _global("torch._utils", "_rebuild_tensor_v2") + self.dump(arguments) + pickle.REDUCE


def _global(module: str, name: str) -> bytes:
    return pickle.GLOBAL + f"{module}\n{name}\n".encode()


def _instance(module: str, name: str, state: bytes) -> bytes:
    return _global(module, name) + pickle.EMPTY_TUPLE + pickle.NEWOBJ + state + pickle.BUILD
