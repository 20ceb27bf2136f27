"""Where a dataset lies in a folder or a zip, and which files its metadata may name."""

import posixpath
import re
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from graphprep.runtime.archive_root import is_litter
from graphprep.runtime.errors import InputError
from graphprep.sources.graphbolt.metadata import MAX_METADATA_BYTES, Metadata, read_metadata
from graphprep.sources.io.tree import File, Tree, folder_tree, zip_members, zip_tree

HASH_FILE = "preprocessed/dataset_hash_value.txt"
# In order of preference.
_FORMS = ("preprocessed/metadata.yaml", "metadata.yaml")
_METADATA = re.compile(r"((?:[^/]*/)*?)(?:preprocessed/)?metadata\.yaml")
# Other tools write a metadata.yaml too.
_OWN_KEYS = re.compile(rb"\b(graph|graph_topology|feature_data)[\"']?\s*:")
_OUTSIDE = "Copy the file into the dataset, or name a folder that holds both."


@dataclass(frozen=True)
class Form:
    """The raw or the preprocessed form of a dataset."""

    tree: Tree
    # The dataset's folder in the tree: empty, or ending in a slash.
    prefix: str
    file: File
    metadata: Metadata

    def __getitem__(self, path: str) -> File:
        if self.locate(path) not in self.tree:
            cause = f"it names {path!r}, which is missing"
            remedy = "Paths start at the dataset's folder, the one that holds preprocessed/."
            raise InputError(cause, file=self.file.name, remedy=remedy)
        return self.tree[self.locate(path)]

    def locate(self, path: str) -> str:
        located = posixpath.normpath(posixpath.join(self.prefix, path))
        if located.partition("/")[0] in ("", "..") or "\0" in path:
            cause = f"the path {path!r} leads outside the input"
            raise InputError(cause, file=self.file.name, remedy=_OUTSIDE)
        return located

    def missing(self) -> list[str]:
        return [path for path in self.metadata.paths() if self.locate(path) not in self.tree]


def find_forms(tree: Tree) -> list[Form]:
    """The preprocessed form first. Empty if the tree holds no GraphBolt dataset."""
    prefix = _find_prefix(tree.files, tree.root)
    if prefix is None:
        return []
    files = [tree[prefix + name] for name in _FORMS if prefix + name in tree]
    return [Form(tree, prefix, file, read_metadata(file)) for file in files]


def metadata_tree(path: Path) -> Tree:
    """All of a zip; of a folder, only what may be metadata."""
    if path.is_dir():
        return folder_tree(path, _metadata_files(path))
    return zip_tree(path, zip_members(path) if zipfile.is_zipfile(path) else {}, "")


def data_tree(path: Path) -> Tree:
    """The tree starts at `path`, so a dataset may name files beside its own folder."""
    tree = metadata_tree(path)
    if not (forms := find_forms(tree)):
        raise InputError("it is no GraphBolt dataset: it has no metadata.yaml of one", file=path)
    if not path.is_dir():
        return tree
    named = (path / form.locate(p) for form in forms for p in (*form.metadata.paths(), HASH_FILE))
    files = sorted({*tree.on_disk, *filter(Path.is_file, named)})
    for file in files:
        if not file.resolve().is_relative_to(path.resolve()):
            cause = "a link leads from it to outside the input"
            raise InputError(cause, file=file, remedy=_OUTSIDE)
    return folder_tree(path, files)


def _metadata_files(folder: Path) -> list[Path]:
    """The metadata files of the folder or of its children. A lone subfolder is followed down."""
    if found := [folder / name for name in _FORMS if (folder / name).is_file()]:
        return found
    children = [c for c in sorted(folder.iterdir()) if c.is_dir() and not is_litter(c.name)]
    # An OGB folder stays one, whatever has been put inside it.
    if any(child.name in ("raw", "processed") for child in children):
        return []
    if len(children) == 1 and not children[0].is_symlink():
        return _metadata_files(children[0])
    return [file for name in _FORMS for file in sorted(folder.glob(f"*/{name}"))]


def _find_prefix(files: Mapping[str, File], root: str) -> str | None:
    matches = filter(None, map(_METADATA.fullmatch, files))
    ranks = {
        match[1]: (match[1].count("/"), match[1] + _FORMS[0] not in files)
        for match in matches
        if _is_graphbolt(files[match[0]])
    }
    best = sorted(prefix for prefix, rank in ranks.items() if rank == min(ranks.values()))
    if len(best) > 1:
        remedy = "Name one folder, after extracting it if this is a zip."
        raise InputError(f"holds several datasets: {', '.join(best)}", file=root, remedy=remedy)
    return best[0] if best else None


def _is_graphbolt(file: File) -> bool:
    with file.open() as stream:
        return file.size > MAX_METADATA_BYTES or bool(_OWN_KEYS.search(stream.read()))
