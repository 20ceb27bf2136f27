"""`--derive-features`: which means to take, in which order, and what becomes of them."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import msgspec

from graphprep.build.derive.means import derive_means
from graphprep.build.quantise import write_quantised
from graphprep.errors import InputError
from graphprep.recipe import Derived, Recipe
from graphprep.scanning import Scanner
from graphprep.sources.npy_table import NpyTable
from graphprep.sources.source import Column, Source
from graphprep.sources.tree import folder_tree
from graphprep.store.manifest import ArrayInfo, ArrayKey, FeatureDType, Manifest, endpoints


def feature_key(node_type: str) -> ArrayKey:
    return ArrayKey(role="node_data", type=node_type, name="feat")


def derivations(source: Source, recipe: Recipe) -> list[Derived]:
    """The recipe's steps for the types that lack features, once each is known to be possible."""
    if not recipe.derived:
        raise InputError(
            f"the recipe for {recipe.name} does not say how to derive features",
            remedy="Convert without --derive-features, or add [[derived]] tables to a recipe.",
        )
    featured = {type for type in source.node_counts if feature_key(type) in source.columns}
    steps = [step for step in recipe.derived if step.node_type not in featured]
    for step in steps:
        task, ends = f"cannot derive features for {step.node_type}", endpoints(step.relation)
        if step.relation not in source.relations or ends.count(step.node_type) != 1:
            raise InputError(f"{task}: no relation {step.relation} joins it to another type")
        column = source.columns.get(feature_key(_neighbour(step)))
        if _neighbour(step) not in featured:
            raise InputError(f"{task}: {_neighbour(step)} has none at that point")
        if column and column.stored and column.stored.loss:
            raise InputError(f"{task} from quantised ones", remedy="Convert the raw data instead.")
        featured.add(step.node_type)
    return steps


def add_derived(
    manifest: Manifest, steps: Sequence[Derived], scanner: Scanner, root: Path, staging: Path
) -> list[ArrayInfo]:
    """All arrays of the dataset. The features that `steps` read lie under `staging`."""
    arrays = {info.key: info for info in manifest.arrays}
    for step in steps:
        features = arrays[feature_key(_neighbour(step))]
        if not features.dtype.startswith("float"):
            raise InputError(
                f"cannot derive features from {features.label()}: it is {features.dtype}"
            )
        job = partial(
            derive_means,
            manifest,
            root,
            step.node_type,
            step.relation,
            features,
            staging,
            staging,
            scanner,
        )
        (arrays[feature_key(step.node_type)],) = scanner.workers.run([job])
    if target := manifest.transforms.feature_dtype:
        staged = [info for info in arrays.values() if (staging / info.path).exists()]
        jobs = [partial(_quantise, info, target, scanner, root, staging) for info in staged]
        arrays |= {info.key: info for infos in scanner.workers.run(jobs) for info in infos}
    return list(arrays.values())


def _neighbour(step: Derived) -> str:
    start, end = endpoints(step.relation)
    return end if start == step.node_type else start


def _quantise(
    exact: ArrayInfo, target: FeatureDType, scanner: Scanner, root: Path, staging: Path
) -> list[ArrayInfo]:
    table = NpyTable(folder_tree(staging, [staging / exact.path])[exact.path])
    info, *parts = write_quantised(exact.key, Column(table), target, scanner, root, 0)
    (staging / exact.path).unlink()
    known = {"source_dtype": exact.source_dtype, "derived_over": exact.derived_over}
    return [msgspec.structs.replace(info, **known), *parts]
