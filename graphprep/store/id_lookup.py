"""From the IDs that a source had to local IDs, with no index to store or to hold in memory."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import InputError
from graphprep.store.encodings import TextColumn

# `007`, `+7` and `7.0` are text, so that they stay apart from `7`.
INTEGER_ID = r"^(0|-?[1-9][0-9]{0,19})$"
_EXAMPLES = 5


def find_originals(
    stored: TextColumn | Array | range, originals: ArrayLike, node_type: str
) -> Array:
    """The integer 7 and the text `7` are one ID, as they were in the source."""
    # A list is kept as objects, because NumPy would make floats of a mix of int64 and uint64.
    asked = np.asarray(originals, None if hasattr(originals, "dtype") else object)
    wanted = asked.ravel().tolist()
    if isinstance(stored, TextColumn):
        buffers = [None, pa.py_buffer(stored.offsets), pa.py_buffer(stored.data)]
        column = pa.Array.from_buffers(pa.large_string(), len(stored), buffers)
        places = _places(column, pa.array(map(str, wanted), pa.large_string()))
    elif isinstance(stored, range):
        places = np.array([_integer(id, stored, -1) for id in wanted], np.int64)
    else:
        limits = np.iinfo(stored.dtype)
        integers = [_integer(id, range(limits.min, limits.max + 1), None) for id in wanted]
        column = pa.array(np.asarray(stored))
        places = _places(column, pa.array(integers, column.type))
    if len(missing := np.flatnonzero(places < 0)):
        shown = ", ".join(f"{wanted[at]!r:.60}" for at in missing[:_EXAMPLES])
        raise InputError(f"{len(missing):,} of the IDs asked for are not in {node_type}: {shown}")
    return places.reshape(asked.shape)


def _integer(id: object, within: range, otherwise: int | None) -> int | None:
    if isinstance(id, str) and re.fullmatch(INTEGER_ID, id):
        id = int(id)
    return int(id) if isinstance(id, int | np.integer) and int(id) in within else otherwise


def _places(column: Any, wanted: Any) -> Array:
    """-1 for what the column lacks."""
    found = pc.indices_nonzero(pc.is_in(column, wanted))
    places = found.cast(pa.int64()).take(pc.index_in(wanted, column.take(found)))
    return np.asarray(places.fill_null(-1))
