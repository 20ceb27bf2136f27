"""What import-linter cannot say about the package's layout."""

import ast
from collections import Counter
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "graphprep"


def test_few_modules_lie_outside_the_layers():
    assert len(list(PACKAGE.glob("*.py"))) <= 6


def test_the_name_of_a_class_finds_one_class():
    trees = (ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py"))
    classes = (node for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    names = Counter(node.name.lstrip("_") for node in classes)
    assert len(names) > 100 and [name for name, count in names.items() if count > 1] == []
