"""`convert`: from a recipe and raw data to a published dataset."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, get_args

from graphprep.budget import plan_budget
from graphprep.build.dataset import build_dataset, least_output_bytes
from graphprep.build.plan import make_plan
from graphprep.build.workspace import (
    Workspace,
    existing_dataset,
    open_workspace,
    require_replaceable,
)
from graphprep.disk import os_errors_as_resource_errors, require_free_space
from graphprep.errors import InputError
from graphprep.fetch.download import download, recorded_sha256
from graphprep.progress import OnProgress, Progress, silent
from graphprep.recipe import Recipe
from graphprep.scanning import Scanner
from graphprep.sources.contents import Request
from graphprep.sources.origin import Origin, identify, open_source, tree_of
from graphprep.sources.published import warn_of_differences
from graphprep.store.arrays import locate
from graphprep.store.dataset import Dataset, load
from graphprep.store.manifest import FeatureDType, Manifest, SelfLoops, Transforms
from graphprep.store.provenance import Provenance, read_provenance
from graphprep.version import __version__
from graphprep.workers import Workers

PathLike = str | os.PathLike[str]

_FROM_RAW = "Convert the raw data instead."


@dataclass(frozen=True)
class Conversion:
    dataset: Dataset
    # The output already held this very result, so nothing was written.
    up_to_date: bool


def convert(
    source: PathLike,
    output: PathLike,
    *,
    raw: PathLike | None = None,
    root: PathLike | None = None,
    memory: int | str | None = None,
    threads: int | None = None,
    reverse_edges: bool = False,
    dedup: bool = False,
    self_loops: SelfLoops = "keep",
    edge_ids: bool = False,
    feature_dtype: FeatureDType | None = None,
    derive_features: bool = False,
    scratch: PathLike | None = None,
    force: bool = False,
    progress: OnProgress = silent,
) -> Conversion:
    """Convert `source` into the dataset folder `output`, as `graphprep convert` does.

    `source` is a recipe's name, a recipe file, an OGB archive or folder under its own name, a
    GraphBolt dataset or a graphprep dataset.
    `memory` is bytes, or text such as "2GiB".
    """
    budget = plan_budget(memory, threads)
    if self_loops not in get_args(SelfLoops):
        raise InputError(f"self_loops must be keep, add or remove, not {self_loops!r}")
    if feature_dtype not in (None, *get_args(FeatureDType)):
        raise InputError(f"feature_dtype must be float16, bfloat16 or int8, not {feature_dtype!r}")
    origin, target = identify(source, raw), Path(output).resolve()
    asked = Transforms(
        reverse_edges=reverse_edges,
        dedup=dedup,
        self_loops=self_loops,
        derive_features=derive_features,
        feature_dtype=feature_dtype,
    )
    recipe, transforms = origin.recipe, _combined(origin, asked)
    if edge_ids and origin.has_edge_ids is False:
        raise InputError(
            "it has no edge IDs, so its rows are unknown", file=origin.data, remedy=_FROM_RAW
        )
    edge_ids = edge_ids or bool(origin.has_edge_ids)
    if (
        recipe.layout in ("graphprep", "graphbolt")
        and origin.data
        and target.is_relative_to(origin.data.resolve())
    ):
        raise InputError(
            "the output must lie outside the input, which is never modified", file=output
        )
    scratch_parent = None if scratch is None else Path(scratch)
    with os_errors_as_resource_errors(output), open_workspace(target, scratch_parent) as workspace:
        # Refuse before a download that may take hours.
        if force:
            require_replaceable(target)
        existing = None if force else existing_dataset(target)
        if existing:
            _require_same_options(existing, target, recipe, transforms, edge_ids)
        data = origin.data or download(source, root=root, progress=progress).archive
        request = Request(tree_of(data, recipe), recipe, budget, workspace.scratch, progress)
        with Workers(budget.threads) as workers:
            scanner = Scanner(budget, workers, workspace.scratch, progress)
            if existing:
                _require_same_source(existing, target, request, scanner)
            else:
                _build(request, data, transforms, edge_ids, scanner, workspace, force)
    return Conversion(load(output), up_to_date=existing is not None)


def _combined(origin: Origin, asked: Transforms) -> Transforms:
    """What the output will have been through. Each transform can safely be applied twice."""
    before, inverse = origin.transforms, origin.recipe.inverse_edges
    if before.feature_dtype and asked.feature_dtype not in (None, before.feature_dtype):
        raise InputError(
            f"its features are {before.feature_dtype} already", file=origin.data, remedy=_FROM_RAW
        )
    return Transforms(
        inverse_edges=inverse,
        reverse_edges=(before.reverse_edges or asked.reverse_edges) and not inverse,
        dedup=before.dedup or asked.dedup,
        self_loops=before.self_loops if asked.self_loops == "keep" else asked.self_loops,
        derive_features=asked.derive_features,
        feature_dtype=before.feature_dtype or asked.feature_dtype,
    )


def _build(
    request: Request,
    data: Path,
    transforms: Transforms,
    edge_ids: bool,
    scanner: Scanner,
    workspace: Workspace,
    force: bool,
) -> None:
    recipe, stamps = request.recipe, request.tree.stamps()
    source = open_source(request)
    plan = make_plan(source, transforms, edge_ids, scanner.budget)
    remedy = "Free some space, or choose a place on another disk."
    require_free_space(workspace.folder, least_output_bytes(source, plan), remedy=remedy)
    spilled = 8 * plan.record_width * plan.max_edges - scanner.budget.resident_bytes
    require_free_space(workspace.scratch, spilled, remedy=f"{remedy} --scratch moves spill files.")

    manifest = build_dataset(source, plan, recipe, scanner, workspace.dataset)
    if request.tree.stamps() != stamps:
        raise InputError("it changed while it was being read", file=data)
    warn_of_differences(recipe, manifest)
    provenance = Provenance(
        tool_version=__version__,
        source=str(data.resolve()),
        archive_sha256=recorded_sha256(data) if data.is_file() else None,
        stamps=stamps,
    )
    # The output may have changed in the hours since the first look.
    if force:
        require_replaceable(workspace.output)
    elif existing_dataset(workspace.output):
        raise _not_replaced(workspace.output, "appeared during this run")
    workspace.publish(manifest, provenance)


def _require_same_options(
    existing: Manifest, output: Path, recipe: Recipe, transforms: Transforms, edge_ids: bool
) -> None:
    has_edge_data = any(array.role == "edge_data" for array in existing.arrays)
    implied = has_edge_data or existing.num_graphs is not None
    if _deciding(existing.recipe) != _deciding(recipe.resolved()):
        raise _not_replaced(output, "was made with another recipe")
    if existing.transforms != transforms or (
        bool(existing.find("graph", "edge_ids")) != (edge_ids or implied)
    ):
        raise _not_replaced(output, "was made with other options")
    try:
        for array in existing.arrays:
            locate(output, array)
    except InputError as error:
        raise _not_replaced(output, f"is damaged ({error})") from error


def _require_same_source(
    existing: Manifest, output: Path, request: Request, scanner: Scanner
) -> None:
    provenance = read_provenance(output)
    if provenance and provenance.stamps == request.tree.stamps():
        return
    # The files were touched, moved or extracted: only their content can tell.
    source = open_source(request)
    tables = source.tables().values()
    request.progress(Progress("compare with the source", 0, None, "rows"))
    scanner.workers.run([partial(table.drain, scanner.reading) for table in tables])
    if source.content_hash() != existing.source_hash:
        raise _not_replaced(output, "was made from other data")


def _not_replaced(output: Path, reason: str) -> InputError:
    remedy = "Pass --force to replace it, or choose another output."
    return InputError(f"it holds a dataset that {reason}", file=output, remedy=remedy)


def _deciding(recipe: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in recipe.items() if key != "description"}
