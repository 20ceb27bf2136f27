"""The small JSON files in which downloads and extractions keep their state."""

from pathlib import Path
from typing import TypeVar

import msgspec

from graphprep.disk import sync

Note = TypeVar("Note", bound=msgspec.Struct)


def read_note(path: Path, kind: type[Note]) -> Note | None:
    """An unreadable note claims nothing, just like an absent one."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (OSError, UnicodeDecodeError, msgspec.DecodeError):
        return None


def write_note(path: Path, note: msgspec.Struct) -> None:
    """After a crash, `path` holds the old note or the new one."""
    draft = path.with_name(f"{path.name}.new")
    draft.write_bytes(msgspec.json.format(msgspec.json.encode(note)))
    sync(draft)
    draft.replace(path)
    sync(path.parent)
