"""Files that travel with a dataset as they are."""

from collections.abc import Iterator

import numpy as np

from graphprep.runtime.dtypes import Array
from graphprep.sources.io.table import HashedTable
from graphprep.sources.io.tree import File


class ByteTable(HashedTable):
    """Any file, as rows of one byte."""

    def __init__(self, file: File) -> None:
        self._file, self.name, self.size, self.rows = file, file.name, file.size, file.size
        self.dtype, self.row_shape, self._counted_by = np.dtype(np.uint8), (), "its folder"

    def _arrays(self, chunk_bytes: int) -> Iterator[Array]:
        with self._file.open() as stream:
            while content := stream.read(chunk_bytes):
                yield np.frombuffer(content, np.uint8)
