"""Seeking inside a deflated zip member.

papers100M's `data.npz` is a zip inside a deflated member, with its directory at the end. One pass
leaves snapshots of the inflater along the member; after it, any seek inflates one stretch at most.
This uses zlib because isal cannot copy its state, and is no faster on data that barely compresses.
"""

import bisect
import io
import zipfile
import zlib
from dataclasses import dataclass, replace
from typing import Any

from isal import isal_zlib

from graphprep.runtime.errors import DamagedFileError
from graphprep.runtime.progress import OnProgress, Progress
from graphprep.runtime.zipped import Opener, SeekableReader

# A snapshot holds about 40 KiB.
_MAX_SNAPSHOTS = 256
_STEP = 2**18


@dataclass
class _Snapshot:
    inflater: Any
    consumed: int = 0
    produced: int = 0

    def copy(self) -> "_Snapshot":
        return replace(self, inflater=self.inflater.copy())

    def inflate(self, deflated: io.RawIOBase, limit: int) -> bytes:
        """Up to `limit` more bytes; none only at the end."""
        while not self.inflater.eof:
            deflated.seek(self.consumed)
            data = deflated.read(_STEP)
            content: bytes = self.inflater.decompress(data, min(limit, 2 * _STEP))
            self.consumed += len(data) - len(self.inflater.unconsumed_tail)
            self.produced += len(content)
            if content or not data:
                return content
        return b""


class DeflateIndex:
    def __init__(
        self, deflated: Opener, info: zipfile.ZipInfo, name: str, progress: OnProgress
    ) -> None:
        self._deflated, self._size = deflated, info.file_size
        cursor, crc = _Snapshot(zlib.decompressobj(-zlib.MAX_WBITS)), 0
        self._snapshots = [cursor.copy()]
        stretch = max(info.file_size // _MAX_SNAPSHOTS, 4 * _STEP)
        with deflated() as file:
            try:
                while content := cursor.inflate(file, 2 * _STEP):
                    crc = isal_zlib.crc32(content, crc)
                    # A snapshot would keep unconsumed input alive, so wait for a step without any.
                    waited = cursor.produced - self._snapshots[-1].produced
                    if waited >= stretch * (4 if cursor.inflater.unconsumed_tail else 1):
                        self._snapshots.append(cursor.copy())
                    progress(Progress("index the archive", cursor.produced, self._size, "bytes"))
            except zlib.error as error:
                raise DamagedFileError(f"it is damaged: {error}", name, cursor.produced) from error
        if (cursor.produced, crc) != (info.file_size, info.CRC):
            raise DamagedFileError("it is damaged: CRC check failed", name, cursor.produced)

    def __getstate__(self) -> tuple[Opener, int]:
        """Snapshots cannot be pickled, so in another process a seek inflates from the start."""
        return self._deflated, self._size

    def __setstate__(self, state: tuple[Opener, int]) -> None:
        self._deflated, self._size = state
        self._snapshots = [_Snapshot(zlib.decompressobj(-zlib.MAX_WBITS))]

    def open(self) -> io.RawIOBase:
        return _IndexedReader(self._deflated(), self._size, self._snapshots)


class _IndexedReader(SeekableReader):
    def __init__(self, deflated: io.RawIOBase, size: int, snapshots: list[_Snapshot]) -> None:
        super().__init__(deflated, size)
        self._snapshots = snapshots
        self._cursor = snapshots[0].copy()

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer)[: max(self.size - self.position, 0)]
        if not view:
            return 0
        after = bisect.bisect(self._snapshots, self.position, key=lambda cursor: cursor.produced)
        nearest = self._snapshots[after - 1]
        if not nearest.produced <= self._cursor.produced <= self.position:
            self._cursor = nearest.copy()
        cursor, done = self._cursor, 0
        while cursor.produced < self.position:
            if not cursor.inflate(self.inner, self.position - cursor.produced):
                return 0
        # zipfile takes a short read for the end of the file.
        while done < len(view) and (content := cursor.inflate(self.inner, len(view) - done)):
            view[done : done + len(content)] = content
            done += len(content)
        self.position += done
        return done
