from pathlib import Path

from graphprep.recipe import Recipe
from graphprep.sources.contents import Request
from graphprep.sources.source import Source
from graphprep.sources.tree import Tree


def graphbolt_recipe(path: Path) -> Recipe | None:
    return None


def graphbolt_tree(path: Path) -> Tree:
    raise NotImplementedError


def open_graphbolt(request: Request) -> Source:
    raise NotImplementedError
