"""The CPU as a `Device`: NumPy arrays, and the numba twins in place of CUDA kernels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import ResourceError
from graphprep.sampling.kernels import neighbours, passes, walks
from graphprep.sampling.topology import Variant

TWINS: dict[str, Callable[..., None]] = {
    "count_edges": neighbours.count_edges,
    "pick_edges": neighbours.pick_edges,
    "read_sources": neighbours.read_sources,
    "walk": walks.walk,
    "count_pairs": walks.count_pairs,
    "write_pairs": walks.write_pairs,
    "mark_nodes": passes.mark_nodes,
    "count_marks": passes.count_marks,
    "list_marked": passes.list_marked,
    "flag_range": passes.flag_range,
    "locate_rows": passes.locate_rows,
}


class Cpu:
    name = "cpu"
    is_gpu = False

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            yield
        except MemoryError as error:
            raise ResourceError(
                f"out of memory while sampling: {error}",
                remedy="Use smaller batches, fanouts or passes.",
            ) from error

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
        return np.empty(shape, dtype)

    def zeros(self, count: int, dtype: DTypeLike) -> Array:
        return np.zeros(count, dtype)

    def put(self, values: Any) -> Array:
        return np.ascontiguousarray(values)

    def has_room(self, size: int) -> bool:
        return True

    def hold(self, values: Array) -> Array:
        # numba compiles once more for writable arrays, so all are read-only like the mapped ones.
        view = np.asarray(values).view()
        view.flags.writeable = False
        return view

    def running_sum(self, values: Array) -> Array:
        return values.cumsum()

    def take(self, values: Array, rows: Array) -> Array:
        return values.take(rows, axis=0)

    def launch(self, variant: Variant, kernel: str, count: int, *arguments: Any) -> None:
        TWINS[kernel](count, *arguments)


CPU = Cpu()
