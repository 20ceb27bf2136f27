"""Finding a dataset in a folder or a zip by the one file that every dataset of its format has."""

import re
import zipfile
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from graphprep.recipe.schema import RECIPE_VERSION, Recipe
from graphprep.runtime.archive_root import is_litter
from graphprep.runtime.errors import InputError
from graphprep.runtime.wording import some_of
from graphprep.sources.io.tree import Tree, folder_tree, is_archive, zip_members, zip_tree
from graphprep.sources.protocol import Origin, Request


def named_origin(name: str, layout: str, path: Path) -> Origin:
    name = re.sub(r"^\W|[^\w.+ -]", "_", name or layout)
    return Origin(Recipe(recipe_version=RECIPE_VERSION, name=name, layout=layout), path)


def tree_around(path: Path, landmark: str) -> Tree | None:
    """The files beside the one whose name matches the glob `landmark`, if there is one."""
    if path.is_dir():
        folder = _folder_with(path, landmark)
        return None if folder is None else files_in(folder)
    if not (is_archive(path) and zipfile.is_zipfile(path)):
        return None
    members = zip_members(path)
    found = [PurePosixPath(name) for name in members if PurePosixPath(name).match(landmark)]
    folders = sorted({"".join(f"{part}/" for part in name.parent.parts) for name in found})
    if len(folders) > 1:
        cause = f"holds several datasets: {some_of(folders)}"
        raise InputError(cause, file=path, remedy="Extract it and name one folder.")
    return zip_tree(path, members, folders[0]) if folders else None


def files_in(folder: Path) -> Tree:
    files = (file for file in sorted(folder.iterdir()) if file.is_file())
    return folder_tree(folder, (file for file in files if not is_litter(file.name)))


def note_unused_files(request: Request, used: Collection[str]) -> None:
    if unused := sorted(request.tree.files.keys() - set(used)):
        request.note(f"  left out: {some_of(unused)}")


def _folder_with(folder: Path, landmark: str) -> Path | None:
    """PyG keeps a dataset's files in raw/. A lone subfolder is followed down, too."""
    for candidate in (folder, folder / "raw"):
        if any(candidate.glob(landmark)):
            return candidate
    children = [child for child in folder.iterdir() if child.is_dir() and not is_litter(child.name)]
    if len(children) == 1 and not children[0].is_symlink():
        return _folder_with(children[0], landmark)
    return None


def lone_file(path: Path, _: Recipe) -> Tree:
    """The tree of a dataset that is one file."""
    if not path.is_file():
        raise InputError("there is no such file", file=path)
    return folder_tree(path.parent, [path])
