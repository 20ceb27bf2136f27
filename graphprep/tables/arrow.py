"""Between Arrow and NumPy by their buffers: pyarrow's own converters import pandas if they can."""

import math
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphprep.runtime.dtypes import Array, DType

Values: TypeAlias = Any
Records: TypeAlias = Any


def to_arrow(values: Array) -> Values:
    """The rows of a matrix become lists of fixed size."""
    if values.ndim > 1:
        width = math.prod(values.shape[1:])
        return pa.FixedSizeListArray.from_arrays(to_arrow(values.reshape(-1)), width)
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    buffers = [None, pa.py_buffer(np.ascontiguousarray(data))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def to_numpy(values: Values) -> Array:
    """Read-only. What lies under a null is arbitrary."""
    if pa.types.is_fixed_size_list(values.type):
        return to_numpy(values.flatten()).reshape(len(values), values.type.list_size)
    if pa.types.is_boolean(values.type):
        return to_numpy(values.cast(pa.uint8())).view(bool)
    data = values.buffers()[1] or b""
    return np.frombuffer(data, dtype_of(values.type), values.offset + len(values))[values.offset :]


def dtype_of(arrow_type: Any) -> DType:
    names = {"halffloat": "float16", "float": "float32"}
    dtype: DType = np.dtype(names.get(str(arrow_type), str(arrow_type)))
    return dtype


def items(values: Values) -> Values:
    """The values, out of their lists if they are in lists."""
    return values.flatten() if pa.types.is_fixed_size_list(values.type) else values


def texts(strings: Iterable[str]) -> Values:
    encoded = [text.encode() for text in strings]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def text_buffers(values: Values) -> tuple[Array, Array]:
    """(offsets, data) of a string array: string i is `data[offsets[i]:offsets[i + 1]]`."""
    _, offsets, data = values.buffers()
    bounds = np.frombuffer(offsets, np.int32, values.offset + len(values) + 1)[values.offset :]
    content = np.frombuffer(data or b"", np.uint8)
    # numba compiles once more for each mix of writable and read-only arrays.
    bounds.flags.writeable = content.flags.writeable = False
    return bounds, content


def null_where_empty(strings: Values) -> Values:
    empty = np.diff(text_buffers(strings)[0]) == 0
    if not empty.any():
        return strings
    return pc.if_else(to_arrow(empty), pa.nulls(1, pa.string())[0], strings)


def narrowed(integers: Array) -> Array:
    """In the narrowest signed type that holds them, to spare scratch space."""
    reach = max(int(integers.max(initial=0)), -1 - int(integers.min(initial=0)))
    return integers.astype(np.min_scalar_type(-1 - reach), copy=False)
