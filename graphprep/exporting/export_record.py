"""`export.json`: the mark of an export, with what graphprep wrote there."""

from pathlib import Path

from graphprep.runtime.publishing import is_vacant, needs_force, not_ours, refuse_foreign_files
from graphprep.runtime.structs import Frozen, read_optional

RECORD_NAME = "export.json"
EXPORT_VERSION = 1


class ExportRecord(Frozen, frozen=True, kw_only=True):
    graphprep_export: int
    to: str
    # The graph's fingerprint keeps an export from being used with another dataset.
    fingerprint: str
    files: tuple[str, ...]


def read_record(folder: Path) -> ExportRecord | None:
    return read_optional(folder / RECORD_NAME, ExportRecord)


def require_free(folder: Path, force: bool) -> None:
    """Refuse unless the place is free, or holds only an export that `force` lets go."""
    if is_vacant(folder):
        return
    if (record := read_record(folder)) is None:
        raise not_ours(folder, "exports")
    if not force:
        raise needs_force(folder, "an earlier export")
    refuse_foreign_files(folder, {RECORD_NAME, *record.files})
