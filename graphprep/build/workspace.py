"""Step 4: the work folder, its lock, and publishing whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import filelock
import xxhash

from graphprep.archive_root import is_litter
from graphprep.disk import sync
from graphprep.errors import InputError
from graphprep.store.manifest import MANIFEST_NAME, Manifest, read_manifest, to_json
from graphprep.store.provenance import PROVENANCE_NAME, Provenance

_LOCK, _NEW, _OLD, _TRASH, _SCRATCH = _OWN_NAMES = (
    "graphprep.lock",
    "new",
    "old",
    "trash",
    "scratch",
)


@dataclass(frozen=True)
class Workspace:
    output: Path
    folder: Path
    scratch: Path

    @property
    def dataset(self) -> Path:
        """Where the arrays are written."""
        return self.folder / _NEW

    def publish(self, manifest: Manifest, provenance: Provenance) -> None:
        (self.dataset / PROVENANCE_NAME).write_bytes(to_json(provenance))
        for path in self.dataset.rglob("*"):
            sync(path)
        (self.dataset / MANIFEST_NAME).write_bytes(to_json(manifest))
        sync(self.dataset / MANIFEST_NAME)
        sync(self.dataset)
        if self.output.exists():
            self.output.rename(self.folder / _OLD)
        self.dataset.rename(self.output)
        sync(self.output.parent)

    def clear(self) -> None:
        """Remove work files. A run that died between the two renames gets its old dataset back."""
        old, trash = self.folder / _OLD, self.folder / _TRASH
        if old.exists():
            # Renamed first, so that a half-deleted dataset is never taken for the old one.
            old.rename(trash if self.output.exists() else self.output)
        for path in (self.dataset, trash, self.scratch):
            if path.exists():
                shutil.rmtree(path)


@contextmanager
def open_workspace(output: Path, scratch_parent: Path | None) -> Iterator[Workspace]:
    """`output` is absolute, with links resolved."""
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
        # Named after the output, so that the next run finds what a killed one left.
        scratch = scratch_parent / f"graphprep-{xxhash.xxh3_64_hexdigest(bytes(output))}"
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / _LOCK)
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise InputError("another graphprep run is writing it", file=output) from None
    workspace = Workspace(output, folder, scratch)
    try:
        workspace.clear()
        workspace.dataset.mkdir()
        scratch.mkdir(parents=True)
        yield workspace
    finally:
        workspace.clear()
        (folder / _LOCK).unlink(missing_ok=True)
        lock.release()
        with suppress(OSError):  # The next run may have moved in already.
            folder.rmdir()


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
        if not (name in own or is_folder or is_litter(name) or path.name == ".DS_Store"):
            raise InputError(
                f"it holds {name}, which graphprep did not write and will not delete",
                file=output,
                remedy="Move that file away, or choose another output.",
            )


def _is_ours(folder: Path) -> bool:
    names = {path.name for path in folder.iterdir()} if folder.is_dir() else {""}
    return not names or (_LOCK in names and names <= set(_OWN_NAMES))
