"""Recipes: TOML files that say where a dataset is, how it is laid out, and what is published."""

import difflib
import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import msgspec.inspect

from graphprep.errors import InputError
from graphprep.store.manifest import DEFAULT_NODE_TYPE, Count, DTypeName, Positive, Task
from graphprep.table_recipe import Dangling, DuplicateNodes, EdgeTable, NodeTable, Splits, Strict

RECIPE_VERSION = 1
NO_PCQM4MV2 = "PCQM4Mv2 has no recipe: it stores SMILES strings and no graphs."

# One path component, because these name files and folders under the download root.
FileName = Annotated[str, msgspec.Meta(pattern=r"\A\w[\w.+ -]*\Z")]
Layout = Literal["ogb-csv", "ogb-npz", "lsc-npy", "lsc-kg", "graphbolt", "graphprep", "tables"]
# Datasets that were prepared before, as against OGB's raw files.
PREPARED_LAYOUTS = ("graphbolt", "graphprep")
# What people write for a key, where the spelling would not suggest it.
_SYNONYMS = {
    **dict.fromkeys(("path", "paths"), "files"),
    **dict.fromkeys(("target", "destination", "to"), "dst"),
    **dict.fromkeys(("sep", "delimiter"), "separator"),
    **dict.fromkeys(("features", "label"), "columns"),
    "source": "src",
}


class Checksum(Strict, frozen=True, kw_only=True):
    algorithm: Literal["md5", "sha256"]
    value: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]+\Z")]
    # A mismatch refuses the download if the publisher stated the value, and warns otherwise.
    official: bool = True


class Download(Strict, frozen=True, kw_only=True):
    # Mirrors of one file, tried in order.
    urls: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    # Approximate bytes, for `list`; the server's answer is what counts.
    size: Count | None = None
    checksum: Checksum | None = None


class Column(Strict, frozen=True, kw_only=True):
    """A column that the data must have, as `ogb`'s loader gives it."""

    dtype: DTypeName
    width: Positive = 1
    store_as: Literal["int8", "uint8", "int16", "uint16"] | None = None


class Entities(Strict, frozen=True, kw_only=True):
    """The nodes or edges of one type. Edges are counted as rows of the raw file."""

    count: Count | None = None
    columns: dict[str, Column] = {}


class Derived(Strict, frozen=True, kw_only=True):
    """--derive-features gives `node_type` the mean `feat` of its neighbours over `relation`."""

    node_type: str
    relation: str


class RecipeTask(Task, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


# Where the data states the task, or has none. As a default, it stays out of the manifest.
_UNSTATED = RecipeTask(level="node", kind="multiclass")


class Recipe(Strict, frozen=True, kw_only=True):
    recipe_version: Positive
    name: FileName
    description: str = ""
    layout: Layout
    # The archive's top folder; `folder` has the default.
    archive_folder: FileName | None = None
    # The N of the archive's RELEASE_v<N>.txt.
    release: Positive = 1
    # `ogb`'s add_inverse_edge.
    inverse_edges: bool = False
    # The folder under split/.
    split: FileName | None = None
    download: Download | None = None
    task: RecipeTask = _UNSTATED
    num_graphs: Count | None = None
    # Nodes and edge rows of the average graph, where their totals are not published.
    mean_graph: tuple[float, float] | None = None
    num_relations: Count | None = None
    # Edge rows of all types, where they are not published by type.
    num_edges: Count | None = None
    # Node IDs among the negatives of all splits.
    negative_ids: Count | None = None
    split_sizes: dict[str, Count] = {}
    nodes: dict[str, Entities] = {}
    edges: dict[str, Entities] = {}
    # In order: a later one may average an earlier one's result.
    derived: tuple[Derived, ...] = ()
    # For the layout `tables` alone.
    node_tables: tuple[NodeTable, ...] = ()
    edge_tables: tuple[EdgeTable, ...] = ()
    splits: Splits | None = None
    dangling: Dangling = "error"
    duplicate_nodes: DuplicateNodes = "error"

    def __post_init__(self) -> None:
        if self.layout == "tables":
            if not self.edge_tables:
                raise ValueError("The layout `tables` needs `[[edge_tables]]`")
            for key in ("download", "split", "nodes", "edges"):
                if getattr(self, key):
                    raise ValueError(
                        f"`{key}` is for OGB's layouts; use "
                        "`node_tables`, `edge_tables` and `splits`"
                    )
        elif self.node_tables or self.edge_tables or self.splits:
            raise ValueError('Node tables, edge tables and splits need layout = "tables"')
        elif self.task is _UNSTATED and self.layout not in PREPARED_LAYOUTS:
            raise ValueError("Object missing required field `task`")

    @property
    def stated_task(self) -> Task | None:
        return None if self.task is _UNSTATED else self.task

    def resolved(self) -> dict[str, Any]:
        """For the manifest. Where the archive came from is no part of the result."""
        plain: dict[str, Any] = msgspec.json.decode(
            msgspec.json.encode(msgspec.structs.replace(self, download=None))
        )
        return plain

    @property
    def folder(self) -> str:
        return self.archive_folder or self.name

    @property
    def folder_names(self) -> tuple[str, str]:
        """What the extracted folder is called in the archive, and after `ogb` renames it."""
        return self.folder, self.name.replace("-", "_")

    @property
    def labelled_type(self) -> str:
        return self.task.node_type or DEFAULT_NODE_TYPE


def _builtin_files() -> dict[str, Path]:
    package = Path(__file__).parent
    # A wheel holds the recipes inside the package, a checkout beside it.
    folder = package / "recipes" if (package / "recipes").is_dir() else package.parent / "recipes"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def builtin_recipes() -> list[Recipe]:
    return [read_recipe(path) for path in _builtin_files().values()]


def is_recipe(source: str | os.PathLike[str]) -> bool:
    text = os.fspath(source)
    return text.endswith(".toml") or text.lower() in map(str.lower, _builtin_files())


def find_recipe(source: str | os.PathLike[str]) -> Recipe:
    """The built-in recipe of that name, in any letter case, or the recipe in that .toml file."""
    text = os.fspath(source)
    if text.endswith(".toml"):
        return read_recipe(Path(text))
    files = _builtin_files()
    for name, path in files.items():
        if name.lower() == text.lower():
            return read_recipe(path)
    close = difflib.get_close_matches(text, files, n=1)
    hint = f"Did you mean {close[0]}? " if close else ""
    if os.sep in text or (Path(text).suffix and not close):
        cause = "it is not a recipe" if Path(text).exists() else "there is no such file or folder"
        raise InputError(cause, file=text)
    if text.lower().startswith("pcqm4m"):
        raise InputError(NO_PCQM4MV2)
    raise InputError(f"no recipe is named {text!r}", remedy=f"{hint}`graphprep list` shows them.")


def recipe_for_data(path: Path) -> Recipe:
    """The built-in recipe for an archive or folder that still has one of OGB's names."""
    name = path.absolute().name.removesuffix(".zip")
    for recipe in builtin_recipes():
        if name in (recipe.name, *recipe.folder_names):
            return recipe
    raise InputError(
        "its name does not say which dataset it is",
        file=path,
        remedy="Name the recipe and pass the data with --raw; `graphprep list` shows the names.",
    )


def read_recipe(path: Path) -> Recipe:
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
        version = document.get("recipe_version")
        if isinstance(version, int) and version > RECIPE_VERSION:
            raise InputError(
                f"recipe version {version} is newer than this release reads ({RECIPE_VERSION})",
                file=path,
                remedy="Upgrade graphprep.",
            )
        _refuse_unknown_keys(document, msgspec.inspect.type_info(Recipe), "", path)
        return msgspec.convert(document, Recipe)
    except OSError as error:
        raise InputError(f"cannot read the recipe: {error.strerror}", file=path) from error
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise InputError(f"not a valid recipe: {error}", file=path) from error


def _refuse_unknown_keys(
    value: object, expected: msgspec.inspect.Type, where: str, path: Path
) -> None:
    """msgspec would refuse them too, but without a suggestion."""
    match expected, value:
        case msgspec.inspect.UnionType(types=options), _:
            for option in options:
                _refuse_unknown_keys(value, option, where, path)
        case msgspec.inspect.VarTupleType(item_type=inner), list(items):
            for at, item in enumerate(items):
                _refuse_unknown_keys(item, inner, f"{where}[{at}]", path)
        case msgspec.inspect.DictType(value_type=inner), dict(entries):
            for key, item in entries.items():
                _refuse_unknown_keys(item, inner, f"{where}.{key}", path)
        case msgspec.inspect.StructType(fields=fields), dict(entries):
            known = {field.encode_name: field.type for field in fields}
            for key, item in entries.items():
                if key not in known:
                    close = difflib.get_close_matches(
                        _SYNONYMS.get(key, str(key).lower()), known, n=1
                    )
                    remedy = (
                        f"Did you mean `{close[0]}`?"
                        if close
                        else f"There are: {', '.join(known)}."
                    )
                    cause = f"not a valid recipe: unknown field `{key}`"
                    cause += f" in {where[1:]}" * bool(where)
                    raise InputError(cause, file=path, remedy=remedy)
                _refuse_unknown_keys(item, known[key], f"{where}.{key}", path)
