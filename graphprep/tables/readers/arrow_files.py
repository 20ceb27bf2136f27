"""Arrow IPC files and streams, Feather 2 among them, and ORC.

A batch or a stripe is held whole, at the size that its writer chose.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from graphprep.recipe.table_specs import ReadOptions
from graphprep.runtime.chunks import rows_in
from graphprep.tables.arrow import Records
from graphprep.tables.readers.record_batches import ArrowRows
from graphprep.tables.readers.rows import FileFormat
from graphprep.tables.readers.shards import first_bytes

_FILE_MARK, _STREAM_MARK = b"ARROW1\0\0", b"\xff\xff\xff\xff"


def _slices(records: Records, chunk_bytes: int) -> Iterator[Records]:
    step = rows_in(chunk_bytes, records.nbytes // max(len(records), 1) + 1)
    return (records.slice(start, step) for start in range(0, len(records), step))


class IpcRows(ArrowRows):
    def schema_of(self, path: Path) -> pa.Schema:
        with pa.OSFile(str(path)) as file:
            return _ipc_reader(path, file).schema

    def records(
        self, path: Path, names: Sequence[str], chunk_bytes: int
    ) -> Iterator[tuple[Records, int]]:
        with pa.OSFile(str(path)) as file:
            batches = reader = _ipc_reader(path, file)
            if isinstance(reader, pa.ipc.RecordBatchFileReader):
                batches = map(reader.get_batch, range(reader.num_record_batches))
            done = 0
            for batch in batches:
                # Arrow checks no offsets as it reads, and damaged ones would crash its kernels.
                batch.validate(full=True)
                done = min(done + batch.nbytes, file.size())
                for records in _slices(batch, chunk_bytes):
                    yield records, done


def _ipc_reader(path: Path, file: Any) -> Any:
    is_file = first_bytes(path, len(_FILE_MARK)) == _FILE_MARK
    options = pa.ipc.IpcReadOptions(use_threads=False)
    return (pa.ipc.open_file if is_file else pa.ipc.open_stream)(file, options=options)


class OrcRows(ArrowRows):
    def schema_of(self, path: Path) -> pa.Schema:
        return _orc_file(path).schema

    def records(
        self, path: Path, names: Sequence[str], chunk_bytes: int
    ) -> Iterator[tuple[Records, int]]:
        file = _orc_file(path)
        for stripe in range(file.nstripes):
            done = file.file_length * (stripe + 1) // file.nstripes
            for records in _slices(file.read_stripe(stripe, list(names)), chunk_bytes):
                yield records, done


def _orc_file(path: Path) -> Any:
    from pyarrow import orc  # It is slow to import, and other formats do without it.

    return orc.ORCFile(str(path))


def _is_ipc(path: Path, _: ReadOptions) -> bool:
    """A stream goes on with the length of its schema, which is a multiple of 8."""
    start = first_bytes(path, len(_FILE_MARK))
    length = int.from_bytes(start[len(_STREAM_MARK) :], "little")
    is_stream = start.startswith(_STREAM_MARK) and length % 8 == 0 and 0 < length < 2**28
    return start == _FILE_MARK or is_stream


def _is_orc(path: Path, _: ReadOptions) -> bool:
    """A text file may begin with a word such as ORCID, but ORC also ends in its name."""
    if first_bytes(path, 3) != b"ORC":
        return False
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 5, 0))
        return file.read(4) == b"\x03ORC" or path.suffix.lower() == ".orc"


IPC_FORMAT = FileFormat("Arrow", _is_ipc, lambda files, *_: IpcRows(files, "Arrow IPC"))
ORC_FORMAT = FileFormat("ORC", _is_orc, lambda files, *_: OrcRows(files, "ORC"))
