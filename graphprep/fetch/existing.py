"""What to make of a file that is already where the archive belongs."""

import itertools
import os
from pathlib import Path

from graphprep.fetch.address import Address
from graphprep.fetch.record import (
    ArchiveRecord,
    current_record,
    last_record,
    stamp_of,
    write_record,
)
from graphprep.fetch.verify import OnBytes, describe_mismatch, matches, verify
from graphprep.recipe.schema import Checksum
from graphprep.runtime.errors import InputError, warn


def verified_record(archive: Path, checksum: Checksum | None, report: OnBytes) -> ArchiveRecord:
    """The record of a sound archive, read only if it must be. Raises `InputError` for any other."""
    record = current_record(archive)
    if record and (checksum is None or checksum.algorithm in record.digests):
        if checksum and checksum.official and not matches(checksum, record.digests):
            raise InputError(describe_mismatch(checksum, record.digests), file=archive)
        return record

    # Stamped first, so that a change during the reading voids the record.
    stamp = stamp_of(archive)
    digests = verify(archive, checksum, report)
    last = last_record(archive)
    unchanged = last is not None and last.sha256 == digests["sha256"]
    if last and not unchanged:
        warn(f"{archive} is a sound archive, but not the one that was recorded there before")
    record = ArchiveRecord(stamp, digests, last.origin if last and unchanged else None)
    write_record(archive, record)
    return record


def came_from(record: ArchiveRecord, addresses: list[Address]) -> bool:
    return record.origin is not None and record.origin.key in {each.key for each in addresses}


def set_aside_unless_downloaded(archive: Path) -> None:
    """Clear the way for a new archive. Only graphprep's own, untouched download is overwritten."""
    record = current_record(archive)
    if not os.path.lexists(archive) or (record and record.origin and not archive.is_symlink()):
        return
    names = (archive.with_name(f"{archive.name}.kept-{n}") for n in itertools.count(1))
    kept = next(name for name in names if not os.path.lexists(name))
    archive.rename(kept)
    warn(f"the file that was at {archive} is now {kept}; delete it if you do not need it")
