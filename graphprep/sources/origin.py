"""What kind of data a user has named, and the reader for it."""

import glob
import os
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from graphprep.errors import InputError
from graphprep.recipe import Recipe, builtin_recipes, find_recipe, is_recipe, recipe_for_data
from graphprep.sources.contents import Request
from graphprep.sources.graphbolt.dataset import graphbolt_recipe, graphbolt_tree, open_graphbolt
from graphprep.sources.ogb import open_ogb
from graphprep.sources.source import Source
from graphprep.sources.stored import open_stored, stored_tree
from graphprep.sources.tree import Tree, holds_ogb, open_tree, zip_members
from graphprep.store.manifest import MANIFEST_NAME, Manifest, Transforms, read_manifest
from graphprep.table_options import DESCRIBING, TableOptions, flag, given, with_options

PathLike = str | os.PathLike[str]
_ZIPS_INSIDE = (".npz", ".xlsx", ".ods", ".pt", ".pth")


@dataclass(frozen=True)
class Origin:
    recipe: Recipe
    # None where the archive has to be downloaded.
    data: Path | None
    # What a graphprep dataset has been through already.
    transforms: Transforms = field(default_factory=Transforms)
    # Set where the data settles whether edge IDs are stored.
    has_edge_ids: bool | None = None
    # Some relation holds stored and generated edges that can no longer be told apart.
    is_mirrored: bool = False


def identify(
    source: PathLike | Sequence[PathLike], raw: PathLike | None, options: TableOptions
) -> Origin:
    """Several sources are the shards of one edge table."""
    sources = [source] if isinstance(source, str | os.PathLike) else list(source)
    if not sources:
        raise InputError("there is no source")
    stated = given(options)
    if len(sources) > 1 or (raw is None and _is_table(sources[0])):
        from graphprep.sources.tables.drafting.flags import recipe_from_flags

        if raw is not None:
            raise InputError("--raw goes with one recipe")
        return Origin(*recipe_from_flags(list(map(Path, sources)), options))
    origin = _described(sources[0], raw)
    if origin.recipe.layout != "tables":
        if stated:
            raise InputError(
                f"{flag(next(iter(stated)))} is for tables of your own, which this is not",
                file=sources[0],
            )
        return origin
    from graphprep.sources.tables.locate import without_absolute_paths

    if describing := [name for name in DESCRIBING if name in stated]:
        raise InputError(
            f"a recipe describes its own tables, so it takes no {flag(describing[0])}",
            file=sources[0],
        )
    folder = Path(sources[0]).absolute().parent
    recipe = without_absolute_paths(with_options(origin.recipe, options), origin.data or folder)
    return Origin(recipe, origin.data or Path(sources[0]))


def _is_table(source: PathLike) -> bool:
    """Whether it is a file, folder or pattern that no other reader has a claim to."""
    path = Path(source)
    if is_recipe(source):
        return False
    if not path.exists():
        return glob.escape(str(source)) != str(source)
    if path.is_dir():
        return not (
            (path / MANIFEST_NAME).exists()
            or holds_ogb(path, _ogb_folder_names())
            or graphbolt_recipe(path)
        )
    if path.suffix.lower() == ".zip" or (path.is_file() and _is_unnamed_zip(path)):
        return zipfile.is_zipfile(path) and len(zip_members(path)) == 1
    return True


def _ogb_folder_names() -> set[str]:
    return {name for recipe in builtin_recipes() for name in recipe.folder_names}


def _is_unnamed_zip(path: Path) -> bool:
    """As a download that lost its suffix is, and not a format that is a zip inside."""
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04" and path.suffix.lower() not in _ZIPS_INSIDE


def _described(source: PathLike, raw: PathLike | None) -> Origin:
    path = Path(source)
    if raw is not None or is_recipe(source) or not path.exists():
        return Origin(find_recipe(source), None if raw is None else Path(raw))
    if (path / MANIFEST_NAME).is_file():
        manifest = read_manifest(path)
        recipe = msgspec.structs.replace(
            recipe_of(manifest, path),
            layout="graphprep",
            node_tables=(),
            edge_tables=(),
            splits=None,
        )
        has_ids, mirrored = (
            bool(manifest.find("graph", "edge_ids")),
            any(t.symmetric for t in manifest.edge_types),
        )
        return Origin(recipe, path, manifest.transforms, has_ids, mirrored)
    return Origin(graphbolt_recipe(path) or recipe_for_data(path), path)


def recipe_of(manifest: Manifest, folder: Path) -> Recipe:
    try:
        return msgspec.convert(manifest.recipe, Recipe)
    except msgspec.ValidationError as error:
        raise InputError(
            f"its recipe is not valid: {error}", file=folder / MANIFEST_NAME
        ) from error


def tree_of(data: Path, recipe: Recipe) -> Tree:
    match recipe.layout:
        case "graphprep":
            return stored_tree(data)
        case "graphbolt":
            return graphbolt_tree(data)
        case "tables":
            from graphprep.sources.tables.locate import tables_tree

            return tables_tree(data, recipe)
        case _:
            return open_tree(data, recipe.folder_names)


def open_source(request: Request) -> Source:
    if request.recipe.layout == "tables":
        from graphprep.sources.tables.source import open_tables

        return open_tables(request)
    readers = {"graphprep": open_stored, "graphbolt": open_graphbolt}
    return readers.get(request.recipe.layout, open_ogb)(request)
