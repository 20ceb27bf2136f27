"""`export`: from a stored dataset to a published folder for a trainer."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from graphprep.budget import plan_budget
from graphprep.build.workspace import Workspace, open_workspace
from graphprep.disk import os_errors_as_resource_errors, require_free_space, sync
from graphprep.errors import InputError
from graphprep.exporting import graphbolt, graphbolt_folder
from graphprep.exporting.columns import CHUNK_BYTES, warn_of_left_out
from graphprep.exporting.record import LAYOUT_VERSION, RECORD_NAME, Record, files_in, require_free
from graphprep.exporting.relations import Relations
from graphprep.progress import OnProgress, silent
from graphprep.store.dataset import load
from graphprep.store.manifest import to_json

Trainer = Literal["graphbolt", "pyg"]


@dataclass(frozen=True)
class Export:
    # What to give to `gb.OnDiskDataset`, or to `Dataset.to_pyg(exported=...)`.
    path: Path


def export(
    dataset: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    to: Trainer,
    link: bool = False,
    memory: int | str | None = None,
    force: bool = False,
    progress: OnProgress = silent,
) -> Export:
    """Write the folder `output` for a trainer, as `graphprep export` does.

    With `link`, feature files are shared with the dataset, and a write to one changes both.
    """
    chunk_bytes = min(plan_budget(memory, None).spare_bytes // 16, CHUNK_BYTES)
    if to not in get_args(Trainer):
        raise InputError(f"`to` must be graphbolt or pyg, not {to!r}")
    stored, target = load(dataset), Path(output).resolve()
    if target.is_relative_to(stored.path.resolve()):
        raise InputError("the export must lie outside the dataset", file=output)
    if to == "graphbolt":
        graphbolt.require_supported(stored.manifest)
        warn_of_left_out(stored.manifest)
    elif stored.manifest.num_graphs is not None:
        raise InputError("a set of graphs needs no export", remedy="Call Dataset.to_pyg().")
    relations = Relations(stored)
    needed = relations.nbytes if to == "pyg" else graphbolt_folder.least_bytes(stored)
    with os_errors_as_resource_errors(output), open_workspace(target, None) as workspace:
        require_free(target, force)
        folder = workspace.dataset
        require_free_space(folder.parent, needed, remedy="Free some space, or choose another disk.")
        if to == "pyg":
            relations.write(folder, chunk_bytes, progress)
        else:
            graphbolt_folder.GraphboltWriter(stored, folder, link, chunk_bytes, progress).write()
        record = Record(
            graphprep_export=LAYOUT_VERSION,
            to=to,
            fingerprint=relations.fingerprint(),
            files=tuple(files_in(folder)),
        )
        (folder / RECORD_NAME).write_bytes(to_json(record))
        _publish(workspace, force)
    return Export(Path(output) if to == "pyg" else Path(output, graphbolt_folder.ENTRY))


def _publish(workspace: Workspace, force: bool) -> None:
    for path in workspace.dataset.rglob("*"):
        sync(path)
    # The output may have changed since the first look.
    require_free(workspace.output, force)
    workspace.put_in_place()
