"""`export.json`: the mark of an export, with what graphprep wrote there."""

from pathlib import Path

import msgspec

from graphprep.errors import InputError
from graphprep.store.manifest import Frozen

RECORD_NAME = "export.json"
LAYOUT_VERSION = 1


class Record(Frozen, frozen=True, kw_only=True):
    graphprep_export: int
    to: str
    # Of the graph, so that a layout is never used with another dataset.
    fingerprint: str
    files: tuple[str, ...]


def read_record(folder: Path) -> Record | None:
    try:
        return msgspec.json.decode((folder / RECORD_NAME).read_bytes(), type=Record)
    except (OSError, ValueError, msgspec.DecodeError):
        return None


def files_in(folder: Path) -> list[str]:
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def require_free(folder: Path, force: bool) -> None:
    """Refuse unless the place is free, or holds only an export that `force` lets go."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if (record := read_record(folder)) is None:
        raise InputError(
            "it exists, and graphprep replaces only its own exports",
            file=folder,
            remedy="Choose another output, or remove it yourself.",
        )
    if not force:
        remedy = "Pass --force to replace it, or choose another output."
        raise InputError("it holds an earlier export", file=folder, remedy=remedy)
    if foreign := sorted(set(files_in(folder)) - {RECORD_NAME, *record.files}):
        raise InputError(
            f"it holds {foreign[0]}, which graphprep did not write and will not delete",
            file=folder,
            remedy="Move that file away, or choose another output.",
        )
