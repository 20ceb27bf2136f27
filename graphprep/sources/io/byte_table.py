"""Files that travel with a dataset as they are."""

from collections.abc import Iterator

import numpy as np
import xxhash

from graphprep.sources.io.table import Chunk, ChunkOptions, Hashing, Table
from graphprep.sources.io.tree import File


class ByteTable(Table):
    """Any file, as rows of one byte."""

    def __init__(self, file: File) -> None:
        self._file, self.name, self.size, self.rows = file, file.name, file.size, file.size
        self.dtype, self.row_shape, self._counted_by = np.dtype(np.uint8), (), "its folder"

    def _chunks(self, reading: ChunkOptions) -> Iterator[Chunk]:
        digest = xxhash.xxh3_128()
        with Hashing(self._file.open(), digest.update) as stream:
            while content := stream.read(reading.chunk_bytes):
                yield Chunk.of(stream.tell() - len(content), np.frombuffer(content, np.uint8))
            self.digest = digest.hexdigest()
