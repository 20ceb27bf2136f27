"""`provenance.json`: all that may differ between two runs with the same result."""

from pathlib import Path

from graphprep.runtime.structs import Frozen, read_optional

PROVENANCE_NAME = "provenance.json"


class Provenance(Frozen, frozen=True, kw_only=True):
    tool_version: str
    # The archive or folder that was read.
    source: str
    # Known for an archive that graphprep downloaded.
    archive_sha256: str | None = None
    # Set where `convert` chose the download itself: a hash of the recipe's download section.
    download: str | None = None
    # (size, mtime, ctime, inode) of each file read, times in nanoseconds.
    stamps: dict[str, tuple[int, ...]]


def read_provenance(folder: Path) -> Provenance | None:
    """None if it is absent or unreadable: a dataset is whole without it."""
    return read_optional(folder / PROVENANCE_NAME, Provenance)
