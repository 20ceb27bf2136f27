"""`convert` and `estimate`: from a recipe and raw data to a published dataset."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

import msgspec

from graphprep.api.loading import Dataset, load
from graphprep.api.origin import identify, open_source, source_format, tree_of
from graphprep.api.rerun import (
    came_from_download,
    download_facts,
    not_replaced,
    require_same_options,
    require_same_source,
)
from graphprep.api.transforms import OutputOptions, resolve_options
from graphprep.build.assembly import build_dataset
from graphprep.build.cluster import cluster_runner
from graphprep.build.estimate import Estimate, estimate_sizes, require_room
from graphprep.build.journal import Journal
from graphprep.build.plan import make_plan
from graphprep.build.runner import Runner
from graphprep.fetch.download import download, local_copy, recorded_sha256
from graphprep.recipe.schema import Recipe
from graphprep.recipe.table_options import TableOptions
from graphprep.runtime.budget import Budget, memory_to_spare, plan_budget
from graphprep.runtime.context import Context
from graphprep.runtime.disk import PathLike, bytes_in, os_errors_as_resource_errors
from graphprep.runtime.doubts import Doubts, collecting, repeat_doubts
from graphprep.runtime.errors import InputError, LimitError, ResourceError, warn
from graphprep.runtime.leases import end_leases
from graphprep.runtime.progress import OnNote, OnProgress, silent
from graphprep.runtime.publishing import files_in
from graphprep.runtime.sizes import Size
from graphprep.runtime.workers import Workers
from graphprep.runtime.workspace import Workspace, open_workspace
from graphprep.sources.ogb.published import warn_of_differences
from graphprep.sources.ogb.sketch import has_counts, least_pickle_memory, pickled_bytes, sketch
from graphprep.sources.protocol import Origin, Request
from graphprep.store.arrays import locate
from graphprep.store.folders import existing_dataset, require_replaceable, write_manifest
from graphprep.store.manifest import MANIFEST_NAME, FeatureDType, Manifest, SelfLoops, Transforms
from graphprep.store.provenance import Provenance
from graphprep.version import __version__

# With a cluster, jobs here only wait for tasks there.
_WAITING_JOBS = 64


@dataclass(frozen=True)
class Conversion:
    dataset: Dataset
    # The output already held this very result, so nothing was written.
    up_to_date: bool


def convert(
    source: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    raw: PathLike | None = None,
    root: PathLike | None = None,
    memory: Size | None = None,
    threads: int | None = None,
    reverse_edges: bool = False,
    dedup: bool = False,
    self_loops: SelfLoops = "keep",
    edge_ids: bool = False,
    feature_dtype: FeatureDType | None = None,
    derive_features: bool = False,
    scratch: PathLike | None = None,
    scheduler: str | None = None,
    strict: bool = False,
    force: bool = False,
    progress: OnProgress = silent,
    note: OnNote = silent,
    **tables: Unpack[TableOptions],
) -> Conversion:
    """Convert `source` into the dataset folder `output`, as `graphprep convert` does.

    `source` is a recipe's name, a recipe file, an OGB archive or folder under its own name, a
    GraphBolt or graphprep dataset, or an edge table: a file, folder, pattern or list of shards.
    `tables` are the command's options for those, and `note` is told how they were read.
    `memory` is bytes, or text such as "2GiB". After an interruption, the same call resumes.
    With `strict`, a guess about the source that is in doubt is an error, and not a warning.
    """
    budget, target = plan_budget(memory, threads), Path(output).resolve()
    asked = Transforms(
        reverse_edges=reverse_edges, dedup=dedup, self_loops=self_loops,
        derive_features=derive_features, feature_dtype=feature_dtype,
    )  # fmt: skip
    with collecting(Doubts(strict)) as doubts:
        origin = identify(source, raw, tables)
    recipe, options = origin.recipe, resolve_options(origin, asked, edge_ids)
    _refuse_output_in_input(origin, target)
    with (
        collecting(doubts),
        os_errors_as_resource_errors(output),
        open_workspace(target, scratch, resumable=True) as workspace,
        Workers(_WAITING_JOBS if scheduler else budget.threads) as workers,
    ):
        # Refuse before a download that may take hours.
        if force:
            require_replaceable(target)
        if existing := None if force else existing_dataset(target):
            require_same_options(existing, target, recipe, options)
        data = origin.data or local_copy(recipe, root)
        if existing and data is None and came_from_download(target, recipe):
            return Conversion(load(target), up_to_date=True)
        if data is None:
            _require_room_before_download(recipe, options, budget, workspace)
        if data is None or (origin.data is None and data.is_file()):
            name = source if isinstance(source, str | os.PathLike) else source[0]
            data = download(name, root=root, progress=progress).archive

        # Workers of a cluster have working folders of their own.
        tree = tree_of(data.resolve() if scheduler else data, recipe)
        context = Context(budget, workers, workspace.scratch, progress)
        workspace.empty_run_folder()
        request = Request(tree, recipe, budget, workspace.run_folder, progress, note)
        if existing:
            require_same_source(existing, target, request, context)
            repeat_doubts(existing.doubts)
            return Conversion(load(target), up_to_date=True)

        provenance = Provenance(
            tool_version=__version__,
            source=str(data.resolve()),
            archive_sha256=recorded_sha256(data) if data.is_file() else None,
            download=None if origin.data else download_facts(recipe),
            stamps=tree.stamps(),
        )
        places = (str(target), str(context.scratch), bool(scheduler))
        signature = msgspec.json.encode(
            (provenance, recipe.resolved(), options, places), order="sorted"
        )
        if not workspace.has_published(signature, MANIFEST_NAME):
            journal = Journal(workspace.records, workers)
            runners: AbstractContextManager[Runner] = nullcontext(Runner(context, journal))
            if scheduler:
                runners = cluster_runner(scheduler, context, journal, memory, threads, workspace)
            with runners as runner:
                manifest = _build(request, options, runner, workspace, signature)
            manifest = msgspec.structs.replace(manifest, doubts=doubts.texts())
            _publish(manifest, request, workspace, provenance, force)
    return Conversion(load(target), up_to_date=False)


def estimate(
    source: PathLike | Sequence[PathLike],
    *,
    raw: PathLike | None = None,
    root: PathLike | None = None,
    memory: Size | None = None,
    reverse_edges: bool = False,
    dedup: bool = False,
    self_loops: SelfLoops = "keep",
    edge_ids: bool = False,
    feature_dtype: FeatureDType | None = None,
    derive_features: bool = False,
    scratch: PathLike | None = None,
    on_cluster: bool = False,
    strict: bool = False,
    progress: OnProgress = silent,
    note: OnNote = silent,
    **tables: Unpack[TableOptions],
) -> Estimate:
    """What `convert` would write, as `--dry-run` shows it. It downloads nothing.

    Pickled splits and users' tables are read into `scratch`, or the system's temporary folder.
    """
    budget = plan_budget(memory, None)
    with collecting(Doubts(strict)) as doubts:
        origin = identify(source, raw, tables)
    asked = Transforms(
        reverse_edges=reverse_edges, dedup=dedup, self_loops=self_loops,
        derive_features=derive_features, feature_dtype=feature_dtype,
    )  # fmt: skip
    recipe, options = origin.recipe, resolve_options(origin, asked, edge_ids)
    data = origin.data or local_copy(recipe, root)
    if data is None:
        if (needed := least_pickle_memory(recipe)) > budget.spare_bytes:
            warn(f"its pickled splits need at least --memory {memory_to_spare(needed)}")
        return _estimate_from_recipe(recipe, options, budget, on_cluster)
    with collecting(doubts), os_errors_as_resource_errors(data):
        if scratch is not None:
            Path(scratch).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="graphprep-", dir=scratch) as folder:
            opened = open_source(
                Request(tree_of(data, recipe), recipe, budget, Path(folder), progress, note)
            )
            plan = make_plan(opened, options.transforms, options.edge_ids, budget)
            return estimate_sizes(opened, plan, recipe, budget, bytes_in(Path(folder)), on_cluster)


def _estimate_from_recipe(
    recipe: Recipe, options: OutputOptions, budget: Budget, on_cluster: bool
) -> Estimate:
    source = sketch(recipe)
    plan = make_plan(source, options.transforms, options.edge_ids, budget)
    sizes = estimate_sizes(source, plan, recipe, budget, sum(pickled_bytes(recipe)), on_cluster)
    return replace(sizes, from_recipe=True)


def _require_room_before_download(
    recipe: Recipe, options: OutputOptions, budget: Budget, workspace: Workspace
) -> None:
    if (needed := least_pickle_memory(recipe)) > budget.spare_bytes:
        remedy = f"Use --memory {memory_to_spare(needed)} or more."
        raise LimitError(
            f"the splits of {recipe.name} are pickles, which cannot be streamed", remedy=remedy
        )
    if has_counts(recipe):
        require_room(
            _estimate_from_recipe(recipe, options, budget, False), workspace, resuming=False
        )


def _build(
    request: Request, options: OutputOptions, runner: Runner, workspace: Workspace, signature: bytes
) -> Manifest:
    recipe, budget = request.recipe, request.budget
    source = open_source(request)
    plan = make_plan(source, options.transforms, options.edge_ids, budget)
    sizes = estimate_sizes(
        source, plan, recipe, budget, bytes_in(request.scratch), runner.distributed
    )
    # An earlier run's work is discarded only now, once this command is known to make sense.
    require_room(sizes, workspace, resuming=workspace.resume(signature))
    try:
        return build_dataset(source, plan, recipe, runner, workspace.draft)
    except InputError:
        workspace.clear()  # Bad data would only fail again.
        raise


def _publish(
    manifest: Manifest, request: Request, workspace: Workspace, provenance: Provenance, force: bool
) -> None:
    if request.tree.stamps() != provenance.stamps:
        workspace.clear()
        raise InputError("it changed while it was being read", file=provenance.source)
    warn_of_differences(request.recipe, manifest)
    end_leases(workspace.leases)
    try:
        for array in manifest.arrays:
            locate(workspace.draft, array)
    except InputError as error:
        remedy = "Something else wrote to it. Run the same command again to resume."
        raise ResourceError(error.cause, file=error.file, remedy=remedy) from error
    for name in set(files_in(workspace.draft)).difference(manifest.paths):
        (workspace.draft / name).unlink()  # An interrupted task left it.
    write_manifest(workspace.draft, manifest, provenance)

    def require_free() -> None:
        if force:
            require_replaceable(workspace.output)
        elif existing_dataset(workspace.output):
            raise not_replaced(workspace.output, "appeared during this run")

    workspace.publish(require_free, MANIFEST_NAME)


def _refuse_output_in_input(origin: Origin, target: Path) -> None:
    is_inside = origin.data is not None and target.is_relative_to(origin.data.resolve())
    if is_inside and not source_format(origin.recipe).allows_output_inside:
        raise InputError(
            "the output must lie outside the input, which is never modified", file=target
        )
