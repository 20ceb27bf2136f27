"""What kind of data a user has named, and the reader for it."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from graphprep.errors import InputError
from graphprep.recipe import Recipe, find_recipe, is_recipe, recipe_for_data
from graphprep.sources.contents import Request
from graphprep.sources.graphbolt.dataset import graphbolt_recipe, graphbolt_tree, open_graphbolt
from graphprep.sources.ogb import open_ogb
from graphprep.sources.source import Source
from graphprep.sources.stored import open_stored, stored_tree
from graphprep.sources.tree import Tree, open_tree
from graphprep.store.manifest import MANIFEST_NAME, Manifest, Transforms, read_manifest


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


def identify(source: str | os.PathLike[str], raw: str | os.PathLike[str] | None) -> Origin:
    path = Path(source)
    if raw is not None or is_recipe(source) or not path.exists():
        return Origin(find_recipe(source), None if raw is None else Path(raw))
    if (path / MANIFEST_NAME).is_file():
        manifest = read_manifest(path)
        recipe = msgspec.structs.replace(recipe_of(manifest, path), layout="graphprep")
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
        case _:
            return open_tree(data, recipe.folder_names)


def open_source(request: Request) -> Source:
    readers = {"graphprep": open_stored, "graphbolt": open_graphbolt}
    return readers.get(request.recipe.layout, open_ogb)(request)
