"""Tables, arrays and matrices in memory, written as files so that they are read as any table is."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from graphprep.runtime.chunks import rows_in, spans
from graphprep.runtime.errors import InputError
from graphprep.runtime.progress import OnNote
from graphprep.runtime.sizes import MIB
from graphprep.sources.objects.format import is_instance
from graphprep.sources.objects.pyg_values import as_values
from graphprep.tables.readers.record_batches import plain

_BATCH_BYTES = MIB


def write_table(value: Any, stem: Path, note: OnNote, *, of_nodes: bool) -> Path:
    """The file is `stem` with the suffix of its format."""
    if is_instance(value, "torch", "Tensor"):
        value = as_values(value)
    if hasattr(value, "tocoo"):
        from scipy.sparse import save_npz

        matrix = value if value.format in ("csr", "csc", "coo") else value.tocoo()
        save_npz(path := stem.with_suffix(".npz"), matrix, compressed=False)
        return path
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        np.save(path := stem.with_suffix(".npy"), np.asarray(value))
        return path
    try:
        if isinstance(value, np.ndarray):
            value = _pairs_of_text(value)
        is_pandas = is_instance(value, "pandas", "DataFrame")
        batches = _frame_batches(value, note, of_nodes) if is_pandas else _stream_batches(value)
        _write_stream(batches, path := stem.with_suffix(".arrow"))
    except (pa.ArrowException, ValueError, OverflowError) as error:
        cause = f"the {type(value).__name__} cannot be read as a table: {error}"
        raise InputError(cause) from error
    return path


def _pairs_of_text(pairs: Any) -> Any:
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        cause = f"an array of {pairs.dtype} must have the shape (E, 2), not {pairs.shape}"
        raise InputError(cause, remedy="Make a DataFrame of it.")
    return pa.table({"src": pairs[:, 0], "dst": pairs[:, 1]})


def _stream_batches(table: Any) -> Iterator[Any]:
    for batch in pa.RecordBatchReader.from_stream(table):
        step = rows_in(_BATCH_BYTES, batch.nbytes // max(len(batch), 1) + 8 * batch.num_columns)
        yield from (batch[start:stop] for start, stop in spans(0, len(batch), step))


def _frame_batches(frame: Any, note: OnNote, of_nodes: bool) -> Iterator[Any]:
    """pandas' own stream would copy the whole frame first, and put its index last."""
    index, metadata = frame.index, None
    is_named = any(name is not None and name not in frame.columns for name in index.names)
    # Without a name, the index of edges is only what filtering has left of their row numbers.
    keeps_index = is_named or index.nlevels > 1 or of_nodes
    is_default = is_instance(index, "pandas", "RangeIndex") and (index.start, index.step) == (0, 1)
    if not keeps_index and not is_default:
        note("the DataFrame's index is left out")
    columns = [(str(name), frame.iloc[:, at]) for at, name in enumerate(frame.columns)]
    if keeps_index and (is_named or index.names[0] is None):
        names = [
            f"__index_level_{at}__" if n is None else str(n) for at, n in enumerate(index.names)
        ]
        columns[:0] = [(name, index.get_level_values(at)) for at, name in enumerate(names)]
        metadata = {"pandas": json.dumps({"index_columns": names})}
    # The type of Python objects depends on all of them, so it is settled before any slice.
    types = [
        pa.infer_type(values.to_numpy(), from_pandas=True) if values.dtype == object else None
        for _, values in columns
    ]
    start, step = 0, 16  # The first slice tells how large a row is.
    while start < len(frame):
        arrays = [
            pa.array(values.array[start : start + step], type, from_pandas=True)
            for (_, values), type in zip(columns, types, strict=True)
        ]
        batch = pa.table(arrays, [name for name, _ in columns], metadata=metadata)
        yield batch
        start, step = start + step, rows_in(_BATCH_BYTES, batch.nbytes // len(batch) + 1)


def _simplified(values: Any) -> Any:
    """A slice of views or of a dictionary would be written with all that it points into."""
    if pa.types.is_dictionary(values.type) and pa.types.is_string_view(values.type.value_type):
        # Polars' categories. pyarrow cannot decode them as they are.
        return values.dictionary.cast(pa.string()).take(values.indices)
    return plain(values)


def _write_stream(batches: Iterator[Any], path: Path) -> None:
    simplified = (
        pa.record_batch(
            list(map(_simplified, b.columns)), b.schema.names, metadata=b.schema.metadata
        )
        for b in batches
    )
    if (first := next(simplified, None)) is None:
        raise InputError("the table has no rows", remedy="A stream can be read only once.")
    with pa.ipc.new_stream(str(path), first.schema) as writer:
        writer.write(first)
        for batch in simplified:
            writer.write(batch)
