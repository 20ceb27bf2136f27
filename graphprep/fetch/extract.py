"""Unpacks an archive's dataset into one folder: whole or not at all, and never outside it."""

import os
import shutil
import stat
import zipfile
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from graphprep.archive_root import find_root, is_litter
from graphprep.disk import require_free_space, sync
from graphprep.errors import InputError, warn
from graphprep.fetch.inventory import INVENTORY_NAME, list_entries, read_inventory, write_inventory
from graphprep.fetch.verify import member_chunks
from graphprep.fetch.zip_layout import read_directory
from graphprep.progress import OnProgress, Progress

# Each member, with its path inside the folder.
Plan = list[tuple[zipfile.ZipInfo, PurePosixPath]]


def extract_archive(
    archive: Path, sha256: str, folder: Path, folder_names: Collection[str], progress: OnProgress
) -> None:
    """The caller holds the archive's lock, so any work folder is left from a killed run."""
    work = folder.with_name(f".{folder.name}.extracting")
    shutil.rmtree(work, ignore_errors=True)
    inventory = read_inventory(folder)
    if (
        inventory
        and inventory.archive_sha256 == sha256
        and inventory.is_intact_in(list_entries(folder))
    ):
        return
    _require_replaceable(folder)
    plan = _plan(archive, folder_names)
    require_free_space(
        folder.parent,
        sum(info.file_size for info, _ in plan),
        remedy="Free some space, or leave out --extract: `convert` reads the archive itself.",
    )
    try:
        _unpack(archive, plan, work / "new", progress)
        write_inventory(work / "new", sha256)
        # Again, because unpacking can take an hour.
        _require_replaceable(folder)
        if folder.exists():
            folder.rename(work / "old")
        (work / "new").rename(folder)
        sync(folder.parent)
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _require_replaceable(folder: Path) -> None:
    if not os.path.lexists(folder):
        return
    inventory = read_inventory(folder)
    remedy = "Move or delete it, or choose another --root. The archive is ready either way."
    if inventory is None or folder.is_symlink():
        raise InputError("exists, and graphprep did not make it", file=folder, remedy=remedy)
    if theirs := inventory.added_or_changed_in(list_entries(folder)):
        raise InputError(
            f"differs from the archive, and extracting again would destroy {theirs[0]!r}, "
            "which was added or changed since",
            file=folder,
            remedy=remedy,
        )


def _plan(archive: Path, folder_names: Collection[str]) -> Plan:
    members = [info for info in read_directory(archive)[0] if not is_litter(info.filename)]
    root = find_root((info.filename for info in members), folder_names, archive)
    plan: Plan = []
    outside = []
    for info in members:
        if not info.filename.startswith(root):
            if not info.filename.endswith("/"):
                outside.append(info.filename)
            continue
        path = PurePosixPath(info.filename.removeprefix(root))
        if path.is_absolute() or ".." in path.parts or "\\" in str(path):
            raise _refusal(archive, info, "its path could lead outside the folder")
        if stat.S_ISLNK(info.external_attr >> 16):
            raise _refusal(archive, info, "it is a symbolic link")
        # An archive made from an extracted folder holds that folder's inventory.
        if path.parts and path.parts[0] != INVENTORY_NAME:
            plan.append((info, path))
    if outside:
        warn(f"{archive}: left out {len(outside)} file(s) outside {root}, such as {outside[0]!r}")
    return plan


def _unpack(archive: Path, plan: Plan, target: Path, progress: OnProgress) -> None:
    done, total = 0, sum(info.file_size for info, _ in plan)
    target.mkdir(parents=True)
    for info, path in plan:
        try:
            if info.is_dir():
                (target / path).mkdir(parents=True, exist_ok=True)
                continue
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            with (target / path).open("xb") as file:
                for chunk in member_chunks(archive, info):
                    done += file.write(chunk)
                    progress(Progress("extract", done, total, "bytes"))
        except (FileExistsError, NotADirectoryError) as error:
            raise _refusal(archive, info, "another member has the same path") from error
    for written in target.rglob("*"):
        sync(written)


def _refusal(archive: Path, info: zipfile.ZipInfo, reason: str) -> InputError:
    return InputError(
        f"cannot be extracted safely: {reason}",
        file=archive,
        place=repr(info.filename),
        remedy="Nothing was extracted. Get the archive from its publisher.",
    )
