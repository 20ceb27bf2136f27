"""How large the compressed batches of an Arrow IPC file are, which pyarrow does not tell.

The slots are those of Arrow's File.fbs and Message.fbs.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

_FOOTER_DICTIONARIES, _FOOTER_BATCHES = 2, 3
_MESSAGE_HEADER, _DICTIONARY_DATA, _BATCH_BUFFERS, _BATCH_COMPRESSION = 2, 1, 2, 3
# A file ends in the length of its footer, and `ARROW1`.
_TRAILER = 10


@dataclass(frozen=True)
class _FlatTable:
    """A table of a FlatBuffer, at a position in `data`."""

    data: Any
    at: int

    @classmethod
    def root(cls, data: Any) -> "_FlatTable":
        return cls(data, struct.unpack_from("<I", data)[0])

    def _number(self, form: str, at: int) -> int:
        return int(struct.unpack_from(form, self.data, at)[0])

    def child(self, slot: int) -> "_FlatTable | None":
        slots, entry = self.at - self._number("<i", self.at), 4 + 2 * slot
        if entry >= self._number("<H", slots) or not (offset := self._number("<H", slots + entry)):
            return None
        return _FlatTable(self.data, self.at + offset + self._number("<I", self.at + offset))

    def structs(self, slot: int, form: str) -> Iterator[tuple[int, ...]]:
        if vector := self.child(slot):
            for index in range(self._number("<I", vector.at)):
                at = vector.at + 4 + index * struct.calcsize(form)
                yield struct.unpack_from(form, self.data, at)


def _messages(data: Any, *, has_footer: bool) -> Iterator[Any]:
    if not has_footer:
        yield from pa.ipc.MessageReader.open_stream(data)
        return
    end = len(data) - _TRAILER
    footer = _FlatTable.root(data[end - struct.unpack_from("<I", data, end)[0] : end])
    for slot in (_FOOTER_DICTIONARIES, _FOOTER_BATCHES):
        for start, _, _ in footer.structs(slot, "<qi4xq"):
            yield pa.ipc.read_message(data[start:])


def unpacked_sizes(data: Any, *, has_footer: bool) -> Iterator[tuple[bool, int]]:
    """For each batch: whether it is a dictionary, and the bytes that unpacking it takes."""
    for message in _messages(data, has_footer=has_footer):
        batch = _FlatTable.root(message.metadata).child(_MESSAGE_HEADER)
        if batch and message.type == "dictionary":
            batch = batch.child(_DICTIONARY_DATA)
        size = 0
        if batch and message.type != "schema" and batch.child(_BATCH_COMPRESSION):
            # Each buffer starts with its unpacked length, or -1 if it was left as it is.
            starts = (start for start, length in batch.structs(_BATCH_BUFFERS, "<qq") if length)
            lengths = (struct.unpack_from("<q", message.body, start)[0] for start in starts)
            size = len(message.body) + sum(max(length, 0) for length in lengths)
        yield message.type == "dictionary", size
