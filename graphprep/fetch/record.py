"""The record beside a verified archive, which spares later calls from reading it again."""

from pathlib import Path

import msgspec

from graphprep.fetch.notes import write_note
from graphprep.runtime.structs import read_optional


class Stamp(msgspec.Struct, frozen=True):
    size: int
    inode: int
    modified_ns: int
    # Unlike the modification time, no program can set this back.
    changed_ns: int


class DownloadOrigin(msgspec.Struct, frozen=True):
    # `Address.key`, and the address as it is shown.
    key: str
    url: str


class ArchiveRecord(msgspec.Struct, frozen=True):
    stamp: Stamp
    digests: dict[str, str]
    # None for a file that graphprep did not download, and so may never delete.
    origin: DownloadOrigin | None

    def __post_init__(self) -> None:
        if "sha256" not in self.digests:
            raise ValueError("a record needs a SHA-256")

    @property
    def sha256(self) -> str:
        return self.digests["sha256"]


def stamp_of(path: Path) -> Stamp:
    status = path.stat()
    return Stamp(status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)


def _record_path(archive: Path) -> Path:
    return archive.with_name(f"{archive.name}.json")


def last_record(archive: Path) -> ArchiveRecord | None:
    """What was recorded, whether or not the file has changed since."""
    return read_optional(_record_path(archive), ArchiveRecord)


def current_record(archive: Path) -> ArchiveRecord | None:
    """The record, if the file is still as it was when that was written."""
    if not archive.is_file():
        return None
    record = last_record(archive)
    return record if record and record.stamp == stamp_of(archive) else None


def write_record(archive: Path, record: ArchiveRecord) -> None:
    write_note(_record_path(archive), record)
