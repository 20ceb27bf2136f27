"""Where a converted dataset differs from the counts that its recipe publishes."""

import math

from graphprep.recipe import Recipe
from graphprep.store.manifest import Manifest


def differences(recipe: Recipe, manifest: Manifest) -> list[str]:
    published: dict[str, int | None] = {"graphs": recipe.num_graphs, "tasks": recipe.task.num_tasks}
    found = {"graphs": manifest.num_graphs, "tasks": manifest.task and manifest.task.num_tasks}
    for kind, types in (("nodes", recipe.nodes), ("edges", recipe.edges)):
        for type, entities in types.items():
            published[f"{type} {kind}"] = entities.count
            for name, column in entities.columns.items():
                published[f"columns in {type} {name}"] = column.width
    published |= {f"{name} seeds": size for name, size in recipe.split_sizes.items()}

    found |= {f"{entry.name} nodes": entry.count for entry in manifest.node_types}
    found |= {f"{entry.name} edges": entry.source_rows for entry in manifest.edge_types}
    for array in manifest.arrays:
        if array.role == "split":
            found[f"{array.split} seeds"] = array.shape[0]
        else:
            found[f"columns in {array.type} {array.name}"] = math.prod(array.shape[1:])
    return [
        f"{found.get(what) or 0:,} {what}, not {count:,}"
        for what, count in published.items()
        if count is not None and found.get(what) != count
    ]
