"""Unpacks an archive's dataset into one folder: whole or not at all, and never outside it."""

import os
import stat
import zipfile
from collections.abc import Collection
from functools import partial
from pathlib import Path, PurePosixPath

from graphprep.fetch.inventory import INVENTORY_NAME, list_entries, read_inventory, write_inventory
from graphprep.fetch.verify import member_chunks
from graphprep.fetch.zip_layout import read_directory
from graphprep.runtime.archive_root import find_root, is_litter
from graphprep.runtime.disk import require_free_space
from graphprep.runtime.errors import InputError, warn
from graphprep.runtime.progress import OnProgress, Progress
from graphprep.runtime.publishing import publishing

# Each member, with its path inside the folder.
_Members = list[tuple[zipfile.ZipInfo, PurePosixPath]]


def extract_archive(
    archive: Path, sha256: str, folder: Path, folder_names: Collection[str], progress: OnProgress
) -> None:
    inventory = read_inventory(folder)
    if (
        inventory
        and inventory.archive_sha256 == sha256
        and inventory.is_intact_in(list_entries(folder))
    ):
        return
    output = folder.parent.resolve() / folder.name
    with publishing(output, None, partial(_require_replaceable, folder)) as workspace:
        plan = _plan(archive, folder_names)
        require_free_space(
            folder.parent,
            sum(info.file_size for info, _ in plan),
            remedy="Free some space, or leave out --extract: `convert` reads the archive itself.",
        )
        _unpack(archive, plan, workspace.draft, progress)
        write_inventory(workspace.draft, sha256)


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


def _plan(archive: Path, folder_names: Collection[str]) -> _Members:
    members = [info for info in read_directory(archive)[0] if not is_litter(info.filename)]
    root = find_root((info.filename for info in members), folder_names, archive)
    plan: _Members = []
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


def _unpack(archive: Path, plan: _Members, target: Path, progress: OnProgress) -> None:
    done, total = 0, sum(info.file_size for info, _ in plan)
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


def _refusal(archive: Path, info: zipfile.ZipInfo, reason: str) -> InputError:
    return InputError(
        f"cannot be extracted safely: {reason}",
        file=archive,
        place=repr(info.filename),
        remedy="Nothing was extracted. Get the archive from its publisher.",
    )
