"""Checks a zip's directory against its members' own headers, which no CRC covers.

A zip states each name, size and CRC twice, so damage to either copy shows as a disagreement.
"""

import struct
import zipfile
from pathlib import Path
from typing import BinaryIO

from graphprep.runtime.errors import InputError

_LOCAL_HEADER = struct.Struct("<4s2xHHHHIIIHH")
_ZIP64_SIZE = 0xFFFFFFFF
_HAS_DESCRIPTOR, _UTF8_NAME = 0x8, 0x800
# Sound archivers set these in one copy only: the two above, and the compression level.
_LOOSE_FLAGS = _HAS_DESCRIPTOR | _UTF8_NAME | 0x6
_LONGEST_DESCRIPTOR = 24


def read_directory(archive: Path) -> tuple[list[zipfile.ZipInfo], int]:
    """The members in the order of their data, and the offset at which that data ends."""
    try:
        with zipfile.ZipFile(archive) as opened:
            return sorted(opened.infolist(), key=lambda info: info.header_offset), opened.start_dir
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise InputError(f"not a whole zip archive ({error})", file=archive) from error


def checked_members(archive: Path) -> list[zipfile.ZipInfo]:
    members, data_end = read_directory(archive)
    starts = [*(info.header_offset for info in members), data_end]
    # Members must fill the file from its first byte, or the directory has lost one.
    if not members or starts[0] != 0 or starts[-2] >= data_end:
        raise InputError("the zip's directory is empty or damaged", file=archive)
    with archive.open("rb") as file:
        for info, end in zip(members, starts[1:], strict=True):
            if not _agrees_with_directory(file, info, end):
                raise InputError(
                    "the member disagrees with the zip's directory",
                    file=archive,
                    place=repr(info.filename),
                )
    return members


def _agrees_with_directory(file: BinaryIO, info: zipfile.ZipInfo, end: int) -> bool:
    if end - info.header_offset < _LOCAL_HEADER.size:
        return False
    file.seek(info.header_offset)
    signature, flags, method, time, date, crc, packed, size, name_length, extra_length = (
        _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
    )
    name = file.read(name_length).decode(
        "utf-8" if info.flag_bits & _UTF8_NAME else "cp437", "replace"
    )
    slack = end - (file.tell() + extra_length + info.compress_size)
    if (
        signature != b"PK\x03\x04"
        or (flags ^ info.flag_bits) & ~_LOOSE_FLAGS
        or (name, method) != (info.orig_filename, info.compress_type)
        or _dos_date_time(date, time) != info.date_time
        or not 0 <= slack <= _LONGEST_DESCRIPTOR
    ):
        return False
    if flags & _HAS_DESCRIPTOR:
        file.seek(end - slack)
        return file.read(slack) in _descriptors(info)
    return (
        slack == 0
        and crc == info.CRC
        and packed in (info.compress_size, _ZIP64_SIZE)
        and size in (info.file_size, _ZIP64_SIZE)
    )


def _dos_date_time(date: int, time: int) -> tuple[int, ...]:
    return 1980 + (date >> 9), date >> 5 & 15, date & 31, time >> 11, time >> 5 & 63, time % 32 * 2


def _descriptors(info: zipfile.ZipInfo) -> list[bytes]:
    """Each way in which an archiver that streams may state the CRC and sizes after the data."""
    fields = (info.CRC, info.compress_size, info.file_size)
    layouts = ["<IQQ", "<III"] if max(fields) <= _ZIP64_SIZE else ["<IQQ"]
    return [
        signature + struct.pack(layout, *fields)
        for signature in (b"PK\x07\x08", b"")
        for layout in layouts
    ]
