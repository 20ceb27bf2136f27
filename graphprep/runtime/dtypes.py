"""Which integer type holds what."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DType = np.dtype[Any]

# Tests lower this to reach the int64 paths with small graphs.
INT32_MAX = 2**31 - 1


def index_dtype(count: int) -> DType:
    """The type of IDs and offsets that run up to `count`."""
    return np.dtype(np.int32 if count <= INT32_MAX else np.int64)


def edge_type_dtype(num_types: int) -> DType:
    if num_types <= 2**8:
        return np.dtype(np.uint8)
    return np.dtype(np.int16 if num_types <= 2**15 else np.int32)


def as_bytes(values: Array) -> memoryview:
    return np.ascontiguousarray(values).reshape(-1).view(np.uint8).data
