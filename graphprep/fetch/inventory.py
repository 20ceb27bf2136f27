"""What an extraction wrote, kept inside its folder so that the user's work can be told apart."""

import os
from pathlib import Path

import msgspec

from graphprep.fetch.notes import write_note
from graphprep.runtime.structs import read_optional

INVENTORY_NAME = ".graphprep-extracted.json"

# By relative path: a file's size and modification time, or None for a folder.
Entries = dict[str, tuple[int, int] | None]


class Inventory(msgspec.Struct, frozen=True):
    archive_sha256: str
    entries: Entries

    def is_intact_in(self, present: Entries) -> bool:
        return self.entries.items() <= present.items()

    def added_or_changed_in(self, present: Entries) -> list[str]:
        return sorted(name for name, _ in present.items() - self.entries.items())


def list_entries(folder: Path) -> Entries:
    entries: Entries = {}
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in folders + files):
            status = path.lstat()
            is_folder = path.is_dir() and not path.is_symlink()
            name = path.relative_to(folder).as_posix()
            entries[name] = None if is_folder else (status.st_size, status.st_mtime_ns)
    entries.pop(INVENTORY_NAME, None)
    return entries


def read_inventory(folder: Path) -> Inventory | None:
    return read_optional(folder / INVENTORY_NAME, Inventory)


def write_inventory(folder: Path, archive_sha256: str) -> None:
    write_note(folder / INVENTORY_NAME, Inventory(archive_sha256, list_entries(folder)))
