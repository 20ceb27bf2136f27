"""What `subset` and `partition` share around their work: the parent, and a safe place to write."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graphprep.budget import Budget
from graphprep.build.workspace import (
    is_harmless,
    open_workspace,
    refuse_scratch_in,
    require_replaceable,
)
from graphprep.disk import os_errors_as_resource_errors, sync
from graphprep.errors import InputError
from graphprep.progress import OnProgress
from graphprep.scanning import Scanner
from graphprep.store.dataset import Dataset, load
from graphprep.store.manifest import PARTITION_NAME
from graphprep.store.partition import ASSIGNMENT_NAME, part_name, read_report
from graphprep.subgraphs.reader import ParentReader
from graphprep.workers import Workers

PathLike = str | os.PathLike[str]


def load_parent(given: PathLike | Dataset) -> Dataset:
    if not isinstance(given, str | os.PathLike | Dataset):
        raise InputError(f"the parent must be a folder or a Dataset, not {type(given).__name__}")
    dataset = given if isinstance(given, Dataset) else load(given)
    if (graphs := dataset.manifest.num_graphs) is not None:
        raise InputError(
            f"it is a set of {graphs:,} graphs, and only a single graph can be cut",
            file=dataset.path,
            remedy="Index Dataset.to_pyg() to take some of its graphs.",
        )
    return dataset


@contextmanager
def publishing(
    dataset: Dataset,
    output: PathLike,
    budget: Budget,
    scratch: PathLike | None,
    force: bool,
    progress: OnProgress,
) -> Iterator[tuple[ParentReader, Path]]:
    """Yields the parent and an empty folder, which becomes `output` if all goes well."""
    target, source = Path(output).resolve(), dataset.path.resolve()
    if target.is_relative_to(source) or source.is_relative_to(target):
        cause = "the output and its parent, which is never modified, must lie apart"
        raise InputError(cause, file=output)
    refuse_scratch_in(source, "parent", scratch)
    with (
        os_errors_as_resource_errors(output),
        open_workspace(target, scratch) as workspace,
        Workers(budget.threads) as workers,
    ):
        _require_free(target, force)
        scanner = Scanner(budget, workers, workspace.scratch, progress)
        yield ParentReader(dataset, scanner), workspace.dataset
        for path in workspace.dataset.rglob("*"):
            sync(path)
        # The output may have changed since the first look.
        _require_free(target, force)
        workspace.put_in_place()


def _require_free(output: Path, force: bool) -> None:
    if not output.exists() or (output.is_dir() and not any(output.iterdir())):
        return
    is_partition = (output / PARTITION_NAME).is_file()
    if is_partition:
        parts = set(map(part_name, range(len(read_report(output).parts))))
        for path in sorted(output.iterdir()):
            if path.name in parts:
                require_replaceable(path)
            elif path.name not in (PARTITION_NAME, ASSIGNMENT_NAME) and not is_harmless(path.name):
                raise InputError(
                    f"it holds {path.name}, which graphprep did not write and will not delete",
                    file=output,
                    remedy="Move that away, or choose another output.",
                )
    else:
        require_replaceable(output)
    if not force:
        raise InputError(
            f"it holds a {'partition' if is_partition else 'dataset'} already",
            file=output,
            remedy="Pass --force to replace it, or choose another output.",
        )
