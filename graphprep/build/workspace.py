"""Step 4: the work folder, its lock, and publishing whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import filelock
import xxhash

from graphprep.archive_root import is_litter
from graphprep.build.leases import end_leases
from graphprep.disk import sync
from graphprep.errors import InputError, ResourceError, warn
from graphprep.store.arrays import locate
from graphprep.store.manifest import MANIFEST_NAME, Manifest, read_manifest, to_json
from graphprep.store.provenance import PROVENANCE_NAME, Provenance

_LOCK, _LEASES, _RECORDS = "graphprep.lock", "leases", "records"
_NEW, _OLD, _TRASH, _SCRATCH = "new", "old", "trash", "scratch"
_OWN_NAMES = {_LOCK, _LEASES, _RECORDS, _NEW, _OLD, _TRASH, _SCRATCH}
# Among the records: what the run was asked for, its scratch folder, and the manifest it published.
_SIGNATURE, _WHERE, _PUBLISHED = "signature", "scratch-folder", "published"
_RUN = "run"


@dataclass(frozen=True)
class Workspace:
    output: Path
    folder: Path
    scratch: Path

    @property
    def dataset(self) -> Path:
        """Where the arrays are written."""
        return self.folder / _NEW

    @property
    def records(self) -> Path:
        return self.folder / _RECORDS

    @property
    def leases(self) -> Path:
        return self.folder / _LEASES

    @property
    def run_folder(self) -> Path:
        """For files that no later run will want."""
        return self.scratch / _RUN

    def empty_run_folder(self) -> None:
        shutil.rmtree(self.run_folder, ignore_errors=True)
        self.run_folder.mkdir(exist_ok=True)

    def resume(self, signature: bytes) -> bool:
        """Whether an interrupted run had the same source and options. If not, its work goes."""
        same = _content(self.records / _SIGNATURE) == signature
        if not same:
            if self.has_records():
                warn(f"{self.folder} is from another source or other options; starting afresh")
            elsewhere = Path(os.fsdecode(_content(self.records / _WHERE) or b""))
            if elsewhere != self.scratch and elsewhere.name == _scratch_name(self.output):
                shutil.rmtree(elsewhere, ignore_errors=True)
            self._discard(self.dataset)
            self._discard(self.records)
            for path in set(self.scratch.iterdir()) - {self.run_folder}:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        for path in (self.dataset, self.records):
            path.mkdir(exist_ok=True)
        if not same:
            (self.records / _WHERE).write_bytes(bytes(self.scratch))
            (self.records / _SIGNATURE).write_bytes(signature)
        return same and self.has_records()

    def has_published(self, signature: bytes) -> bool:
        """Whether such a run was interrupted only after its last rename."""
        manifest = _content(self.output / MANIFEST_NAME)
        same_run = _content(self.records / _SIGNATURE) == signature and not self.dataset.exists()
        return same_run and manifest is not None and _content(self.records / _PUBLISHED) == manifest

    def has_records(self) -> bool:
        return any(path.name not in (_SIGNATURE, _WHERE) for path in self.records.glob("*"))

    def publish(self, manifest: Manifest, provenance: Provenance) -> None:
        end_leases(self.leases)
        try:
            for array in manifest.arrays:
                locate(self.dataset, array)
        except InputError as error:
            remedy = "Something else wrote to it. Run the same command again to resume."
            raise ResourceError(error.cause, file=error.file, remedy=remedy) from error
        for path in list(self.dataset.rglob("*")):
            if path.is_file() and path.relative_to(self.dataset).as_posix() not in manifest.paths:
                path.unlink()  # An interrupted task left it.
        (self.dataset / PROVENANCE_NAME).write_bytes(to_json(provenance))
        for path in self.dataset.rglob("*"):
            sync(path)
        for path in (self.dataset / MANIFEST_NAME, self.records / _PUBLISHED):
            path.write_bytes(to_json(manifest))
        sync(self.dataset / MANIFEST_NAME)
        self.put_in_place()

    def put_in_place(self) -> None:
        """The files must have been flushed."""
        sync(self.dataset)
        if self.output.exists():
            self.output.rename(self.folder / _OLD)
        self.dataset.rename(self.output)
        sync(self.output.parent)

    def settle(self) -> None:
        """A run that died between the two renames gets its old dataset back."""
        old, trash = self.folder / _OLD, self.folder / _TRASH
        if trash.exists():
            shutil.rmtree(trash)
        if old.exists() and not self.output.exists():
            old.rename(self.output)
        self._discard(old)

    def clear(self) -> None:
        end_leases(self.leases)
        self.settle()
        if self.scratch.exists():
            shutil.rmtree(self.scratch)
        self._discard(self.dataset)
        self._discard(self.records)

    def _discard(self, folder: Path) -> None:
        if folder.exists():
            # Renamed first, so that a half-deleted folder is never taken for a whole one.
            shutil.rmtree(folder.rename(self.folder / _TRASH))


def _scratch_name(output: Path) -> str:
    """From the output, so that the next run finds what a killed one left."""
    return f"graphprep-{xxhash.xxh3_64_hexdigest(bytes(output))}"


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


@contextmanager
def open_workspace(
    output: Path, scratch_parent: str | os.PathLike[str] | None, *, resumable: bool = False
) -> Iterator[Workspace]:
    """`output` is absolute, with links resolved. A `resumable` failure keeps its recorded work."""
    if output.is_mount() or Path.cwd().is_relative_to(output):
        raise InputError(
            "a mount point or the working folder cannot be replaced by the finished output",
            file=output,
            remedy="Name a new folder inside it.",
        )
    folder = output.with_name(f"{output.name}.partial")
    if folder.exists() and not _is_ours(folder):
        raise InputError("the work folder's name is taken", file=folder, remedy="Move it away.")
    scratch = folder / _SCRATCH
    if scratch_parent is not None:
        refuse_scratch_in(output, "output", scratch_parent)
        scratch = Path(scratch_parent).resolve() / _scratch_name(output)
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / _LOCK)
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise InputError("another graphprep run is writing it", file=output) from None
    workspace = Workspace(output, folder, scratch)
    try:
        if resumable:
            end_leases(workspace.leases)
            workspace.settle()
        else:
            workspace.clear()
            workspace.dataset.mkdir()
        scratch.mkdir(parents=True, exist_ok=True)
        yield workspace
        workspace.clear()
    finally:
        try:
            workspace.settle()
            if not workspace.has_records():
                workspace.clear()
                (folder / _LOCK).unlink(missing_ok=True)
        finally:
            lock.release()
        with suppress(OSError):  # It holds recorded work, or the next run has moved in.
            folder.rmdir()


def refuse_scratch_in(folder: Path, role: str, scratch: str | os.PathLike[str] | None) -> None:
    if scratch is not None and Path(scratch).resolve().is_relative_to(folder):
        remedy = "Choose another folder, or leave it out."
        raise InputError(f"--scratch must lie outside the {role}", file=scratch, remedy=remedy)


def existing_dataset(output: Path) -> Manifest | None:
    """The dataset at `output`, or None if the place is free. Anything else is an error."""
    if not output.exists() or (output.is_dir() and not any(output.iterdir())):
        return None
    try:
        return read_manifest(output)
    except InputError as error:
        raise InputError(
            f"it exists, and graphprep replaces only its own datasets ({error.cause})",
            file=output,
            remedy="Choose another output, or remove it yourself.",
        ) from error


def require_replaceable(output: Path) -> None:
    """Refuse if replacing `output` would delete a file that graphprep did not write."""
    if (manifest := existing_dataset(output)) is None:
        return
    own = {MANIFEST_NAME, PROVENANCE_NAME, *manifest.paths}
    for path in sorted(output.rglob("*")):
        name = path.relative_to(output).as_posix()
        is_folder = path.is_dir() and not path.is_symlink()
        if not (name in own or is_folder or is_harmless(name)):
            raise InputError(
                f"it holds {name}, which graphprep did not write and will not delete",
                file=output,
                remedy="Move that file away, or choose another output.",
            )


def is_harmless(name: str) -> bool:
    """Whether a file at this relative path is one that an operating system drops, unasked."""
    return is_litter(name) or name.rpartition("/")[2] == ".DS_Store"


def _is_ours(folder: Path) -> bool:
    names = {path.name for path in folder.iterdir()} if folder.is_dir() else {""}
    return not names or (bool({_LOCK, _RECORDS} & names) and names <= _OWN_NAMES)
