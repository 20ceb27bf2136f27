"""The small JSON files in which downloads and extractions keep their state."""

from pathlib import Path

import msgspec

from graphprep.runtime.disk import sync


def write_note(path: Path, note: msgspec.Struct) -> None:
    """After a crash, `path` holds the old note or the new one."""
    draft = path.with_name(f"{path.name}.new")
    draft.write_bytes(msgspec.json.format(msgspec.json.encode(note)))
    sync(draft)
    draft.replace(path)
    sync(path.parent)
