"""`validate`: the checks, in an order in which each may rely on those before it."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Literal

from graphprep.budget import Budget, plan_budget
from graphprep.disk import os_errors_as_resource_errors
from graphprep.errors import InputError
from graphprep.progress import OnProgress, Progress, silent
from graphprep.recipe import PREPARED_LAYOUTS
from graphprep.scanning import Scanner
from graphprep.sources.contents import Request
from graphprep.sources.origin import open_source, recipe_of, tree_of
from graphprep.sources.source import Source
from graphprep.store.dataset import load
from graphprep.store.manifest import MANIFEST_NAME, PARTITION_NAME, read_manifest
from graphprep.store.provenance import read_provenance
from graphprep.validation import files, splits, structure
from graphprep.validation import raw as raw_checks
from graphprep.validation.checklist import Checklist
from graphprep.validation.derived import check_derived
from graphprep.validation.ogb_compare import check_ogb
from graphprep.validation.ogb_loader import load_with_ogb, require_ogb
from graphprep.validation.pieces.run import check_family, lone_family, validate_partition
from graphprep.validation.raw_edges import check_raw_edges
from graphprep.validation.report import Check, Fault, Report
from graphprep.validation.sampling_run import resolve_device, sampling_run
from graphprep.validation.subject import Subject
from graphprep.validation.transforms import check_transforms
from graphprep.workers import Workers

PathLike = str | os.PathLike[str]


def validate(
    path: PathLike,
    *,
    raw: PathLike | None = None,
    ogb: bool = False,
    parent: PathLike | None = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    memory: int | str | None = None,
    threads: int | None = None,
    scratch: PathLike | None = None,
    progress: OnProgress = silent,
) -> Report:
    """Check the dataset at `path`, as `graphprep validate` does.

    `path` may be a partition's folder. `parent` is the dataset that it, a part or a subset was cut
    from. A damaged dataset gives a report whose `ok` is false, not an exception.
    """
    budget, folder, resolved = plan_budget(memory, threads), Path(path), resolve_device(device)
    scanning = partial(_scanning, folder, budget, scratch, progress)
    if (folder / PARTITION_NAME).is_file():
        if raw is not None or ogb:
            cause = "a partition has no raw data of its own"
            raise InputError(
                cause, file=path, remedy="Check it with --parent, and that with --raw."
            )
        with scanning() as scanner:
            examine = partial(_examine, device=resolved)
            return validate_partition(folder, _open(parent, scanner), scanner, examine, _screen)
    if ogb:
        require_ogb()
    try:
        manifest = read_manifest(folder)
    except InputError as error:
        if not (folder / MANIFEST_NAME).is_file():
            raise
        return Report((Check("manifest", "failed", str(error)),))

    if ogb and manifest.recipe.get("layout") in PREPARED_LAYOUTS:
        raise InputError(
            "it was not converted from OGB's files, so --ogb cannot check it", file=path
        )

    with scanning() as scanner:
        run, original = _Run(Subject(folder, manifest, scanner)), _open(parent, scanner)
        family = lone_family(run.subject, original) if original else None
        request = _request(run.subject, raw) if raw is not None or ogb else None
        source = open_source(request) if request else None
        run.check_stored()
        if source and raw is not None:
            run.check_against(source)
        if request and source and ogb:
            run.check("ogb", partial(_check_ogb, request=request, source=source), after="edges")
        if family:
            # Splits that only drew a warning are safe to read.
            unsafe = " splits" * any(check.name == "splits" for check in run.failures)
            check_family(run, family, _screen, after="edges" + unsafe)
    return _with_sampling(run, resolved)


@contextmanager
def _scanning(
    folder: Path, budget: Budget, scratch: PathLike | None, progress: OnProgress
) -> Iterator[Scanner]:
    with (
        os_errors_as_resource_errors(folder),
        tempfile.TemporaryDirectory(
            prefix="graphprep-", dir=_scratch_parent(folder, scratch)
        ) as temporary,
        Workers(budget.threads) as workers,
    ):
        yield Scanner(budget, workers, Path(temporary), progress)


def _open(path: PathLike | None, scanner: Scanner) -> Subject | None:
    return None if path is None else Subject(Path(path), read_manifest(Path(path)), scanner)


def _examine(subject: Subject, device: Literal["cpu", "cuda"]) -> Report:
    run = _Run(subject)
    run.check_stored()
    return _with_sampling(run, device)


def _screen(parent: Subject) -> Report:
    """Enough to read a parent safely, and to know that it is what its manifest describes."""
    run = _Run(parent)
    run.check_arrays()
    run.check("splits", splits.check_splits, after="shapes dtypes alignment")
    return Report(tuple(run.checks.values()))


def _with_sampling(run: "_Run", device: Literal["cpu", "cuda"]) -> Report:
    if run.failures:
        skipped = Check("sampling", "skipped", "kernels never run on a damaged dataset")
        return Report((*run.checks.values(), skipped))
    dataset, progress = load(run.subject.path), run.subject.scanner.progress
    sampled = sampling_run(dataset, device=device, progress=progress)
    summary = (
        f"{sampled.edges:,} edges in {sampled.batches} batches on {sampled.device}, each checked"
        + (" and equal to the CPU's" if sampled.compared_with_cpu else "")
        + f"; {sampled.edges_per_second / 1e6:.1f} M edges/s"
        + f"; {sampled.feature_rows:,} feature rows gathered"
    )
    checks = [Check("sampling", "failed", problem) for problem in sampled.problems]
    checks = checks or [Check("sampling", "passed", summary)]
    checks += [Check("sampling", "warning", warning) for warning in sampled.warnings]
    return Report((*run.checks.values(), *checks), sampled.device, sampled.edges_per_second)


class _Run(Checklist):
    def __init__(self, subject: Subject) -> None:
        super().__init__(subject.scanner.workers)
        self.subject = subject

    def check_arrays(self) -> None:
        self.check("types", files.check_types)
        self.check("shapes", files.check_shapes, after="types")
        self.check("dtypes", files.check_dtypes, after="shapes")
        self.check("sizes", files.check_sizes)
        self.check("alignment", files.check_alignment, after="sizes")
        self.check("hashes", files.check_hashes, after="sizes")
        self.check("offsets", structure.check_offsets, after="shapes dtypes alignment")
        self.check("edges", structure.check_edges, after="offsets")

    def check_stored(self) -> None:
        manifest = self.subject.manifest
        self.check_arrays()
        if manifest.num_graphs is not None:
            self.check("graphs", structure.check_graph_bounds, after="edges")
        self.check("transforms", check_transforms, after="edges")
        if self.subject.with_role("split"):
            self.check("splits", splits.check_splits, after="shapes dtypes alignment")
        if any(info.derived_over for info in manifest.arrays):
            self.check("derived", check_derived, after="edges")
        if manifest.labels is not None:
            self.check("labels", splits.check_labels, after="shapes dtypes alignment")

    def check_against(self, source: Source) -> None:
        self.check(
            "raw-counts", partial(raw_checks.check_raw_counts, source=source), after="offsets"
        )
        if source.id_audit:
            self.check("raw-ids", partial(raw_checks.check_raw_ids, source=source))
        self.check("raw-edges", partial(check_raw_edges, source=source), after="raw-counts edges")
        self.check(
            "raw-columns", partial(raw_checks.check_raw_columns, source=source), after="raw-counts"
        )
        self.check(
            "raw-splits", partial(raw_checks.check_raw_splits, source=source), after="raw-counts"
        )
        self.check(
            "raw-hash",
            partial(raw_checks.check_raw_hash, source=source),
            after="raw-edges raw-columns raw-splits",
        )

    def check(self, name: str, function: Callable[[Subject], str], after: str = "") -> None:
        self.run(name, partial(function, self.subject), after)


def _scratch_parent(folder: Path, scratch: PathLike | None) -> Path | None:
    """Beside the dataset where that can be written: the system's own is often small, or is RAM."""
    if scratch is not None:
        Path(scratch).mkdir(parents=True, exist_ok=True)
        return Path(scratch)
    beside = folder.resolve().parent
    return beside if os.access(beside, os.W_OK) else None


def _request(subject: Subject, raw: PathLike | None) -> Request:
    if raw is None:
        provenance = read_provenance(subject.path)
        if provenance is None or not Path(provenance.source).exists():
            raise InputError("--ogb needs the source data", remedy="Say where it is with --raw.")
        raw = provenance.source
    recipe, scanner = recipe_of(subject.manifest, subject.path), subject.scanner
    tree = tree_of(Path(raw), recipe)
    return Request(tree, recipe, scanner.budget, scanner.scratch, scanner.progress, audit=True)


def _check_ogb(subject: Subject, request: Request, source: Source) -> str:
    subject.scanner.progress(Progress("load with ogb", 0, None, "batches"))
    try:
        loaded = load_with_ogb(request.tree, request.recipe, source, subject.scanner.scratch)
    except (ValueError, RuntimeError, KeyError, FileNotFoundError) as error:
        raise Fault(f"ogb's loader cannot read the source: {error!r}") from error
    subject.scanner.progress(Progress("load with ogb", 1, 1, "batches"))
    return check_ogb(subject, loaded, from_text=request.recipe.layout == "ogb-csv")
