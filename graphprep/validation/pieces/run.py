"""The checks of a partition's folder and of `--parent`, in the order in which they are safe."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from graphprep.budget import beyond_budget
from graphprep.dtypes import edge_type_dtype
from graphprep.errors import InputError
from graphprep.scanning import Scanner
from graphprep.store.manifest import read_manifest
from graphprep.store.partition import ASSIGNMENT_NAME, PartitionReport, part_name, read_report
from graphprep.validation.checklist import Checklist
from graphprep.validation.pieces import nodes, records
from graphprep.validation.pieces.columns import check_parent_columns
from graphprep.validation.pieces.edges import check_parent_edges
from graphprep.validation.pieces.family import Family, Piece, bytes_needed
from graphprep.validation.pieces.splits import check_parent_splits
from graphprep.validation.report import Check, Report
from graphprep.validation.subject import Subject

# The ordinary checks of a dataset.
Examine = Callable[[Subject], Report]


def lone_family(subject: Subject, parent: Subject) -> Family:
    """One subset, or one part away from its partition. It says now if the budget is too small."""
    if subject.manifest.parent is None:
        cause = "it is not a subset, a part or a partition, so it has no parent"
        raise InputError(cause, file=subject.path, remedy="Check a conversion with --raw.")
    piece = Piece(subject.path, subject.manifest, subject.scanner)
    needed = bytes_needed(parent.manifest.num_nodes, 1, piece.manifest.num_nodes, piece.halo)
    _require_memory(needed, subject.scanner)
    return Family(subject.scanner, [piece], parent)


def validate_partition(
    folder: Path, parent: Subject | None, scanner: Scanner, examine: Examine, screen: Examine
) -> Report:
    """`examine` checks a part in full, and `screen` as much of the parent as is relied on."""
    try:
        report = read_report(folder)
    except InputError as error:
        return Report((Check("report", "failed", str(error)),))
    dtype = edge_type_dtype(len(report.parts))
    _require_memory(_bytes_for(report, dtype.itemsize), scanner)

    checklist, pieces, findings, device = Checklist(scanner.workers), [], [], None
    for name in map(part_name, range(len(report.parts))):
        try:
            pieces.append(Piece(folder / name, read_manifest(folder / name), scanner))
        except InputError as error:
            findings.append(Check(f"{name}/manifest", "failed", str(error)))
            continue
        examined = examine(pieces[-1])
        findings += _summary(name, examined)
        device = examined.device or device
    checklist.run("assignment", partial(records.check_assignment, folder, report))
    if any(check.status == "failed" for check in findings):
        checklist.checks["parts"] = Check("parts", "skipped", "it needs every part to pass")
    else:
        checklist.run("parts", partial(records.check_parts, pieces, report), "assignment")
    family = Family(scanner, pieces, parent, (str(folder / ASSIGNMENT_NAME), dtype))
    check_family(checklist, family, screen, after="parts")
    checklist.run("report", partial(records.check_report, family, report), "owners")
    return Report((*findings, *checklist.checks.values()), device)


def check_family(checklist: Checklist, family: Family, screen: Examine, after: str) -> None:
    """`after` names the checks by which the pieces are safe to read."""
    parent = family.parent
    if parent is not None:
        if failures := screen(parent).failures:
            detail = f"{parent.path} is damaged: {failures[0].detail}"
            checklist.checks["parent"] = Check("parent", "failed", detail)
        else:
            checklist.run("parent", partial(records.check_lineage, family.pieces, parent), after)
        after = "parent"
    checklist.run("parent-ids", partial(nodes.check_parent_ids, family), after)
    after = "parent-ids"
    if family.assignment or family.pieces[0].record.part:
        checklist.run("owners", partial(nodes.check_owners, family), after)
        checklist.run("halo", partial(nodes.check_halo, family), after := "owners")
    if parent is not None:
        checklist.run("parent-edges", partial(check_parent_edges, family, parent), after)
        checklist.run("parent-columns", partial(check_parent_columns, family, parent), after)
        checklist.run("parent-splits", partial(check_parent_splits, family, parent), after)


def _summary(name: str, report: Report) -> Iterator[Check]:
    """One line for a part that passes, and one more for each thing found."""
    if report.ok:
        passed = dict.fromkeys(check.name for check in report.checks if check.status == "passed")
        yield Check(name, "passed", ", ".join(passed))
    for check in report.checks:
        if check.status in ("failed", "warning"):
            yield Check(f"{name}/{check.name}", check.status, check.detail)


def _bytes_for(report: PartitionReport, owner_bytes: int) -> int:
    largest = max((part.owned_nodes + part.halo_nodes for part in report.parts), default=0)
    total = sum(part.owned_nodes for part in report.parts)
    return bytes_needed(total, owner_bytes, largest, report.halo)


def _require_memory(held: int, scanner: Scanner) -> None:
    # The rest is for a window of `_parent_row`, which must not be so small that passes multiply.
    needed = held + held // 4
    if needed > scanner.budget.spare_bytes:
        raise beyond_budget("checking pieces of this size", needed, needed)
