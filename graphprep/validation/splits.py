"""Checks of labels and splits."""

import math
from collections.abc import Iterator

import numpy as np

from graphprep.dtypes import Array
from graphprep.store.manifest import GRAPHS, ArrayInfo
from graphprep.validation.report import Doubt, Fault
from graphprep.validation.subject import Subject


def check_labels(subject: Subject) -> str:
    task, info = subject.manifest.task, subject.manifest.labels
    assert task is not None and info is not None
    if task.num_classes is not None:
        lowest = min(info.replaced.values(), default=-1)
        for first, labels in subject.scan(info):
            fractional = np.floor(labels) < labels if labels.dtype.kind == "f" else False
            bad = fractional | (labels < lowest) | (labels >= task.num_classes)
            if bad.any():
                row = first + int(np.argwhere(bad)[0, 0])
                raise Fault(f"{info.path}: row {row:,} has {labels[bad][0]}, which is no class")
    return _check_training_labels(subject, info)


def _check_training_labels(subject: Subject, info: ArrayInfo) -> str:
    task, type = subject.manifest.task, info.type or GRAPHS
    train = [s for s in subject.with_role("split") if (s.split, s.type) == ("train", type)]
    if not train:
        return "in range; there is no training split"
    one_class = task is not None and task.num_classes is not None and math.prod(info.shape[1:]) == 1
    count, example = 0, 0
    for start, stop in _windows(subject, type):
        training = np.zeros(stop - start, bool)
        for ids in _ids_between(subject, train[0], start, stop):
            training[ids - start] = True
        for first, labels in subject.scan(info, start, stop):
            missing = labels < 0 if one_class else np.isnan(labels)
            unlabelled = missing.reshape(len(labels), -1).all(axis=1)
            found = first + np.flatnonzero(unlabelled & training[first - start :][: len(labels)])
            example = int(found[0]) if len(found) and not count else example
            count += len(found)
    if count:
        # A molecule on which no task was measured is masked by the loss; a missing class is not.
        kind = Fault if one_class else Doubt
        raise kind(f"{count:,} training seeds have no label, the first being {type} {example:,}")
    return f"all {train[0].shape[0]:,} training seeds are labelled"


def check_splits(subject: Subject) -> str:
    splits, parents = subject.with_role("split"), subject.manifest.split_parents
    for info in splits:
        count = subject.id_counts[info.type or ""]
        for first, ids in subject.scan(info):
            if (bad := (ids < 0) | (ids >= count)).any():
                at = int(np.argmax(bad))
                raise Fault(
                    f"{info.path}: entry {first + at:,} is {ids[at]}, out of range {count:,}"
                )
    for type in subject.id_counts:
        # Wholes before their parts.
        of_type = sorted((s for s in splits if s.type == type), key=lambda s: s.split in parents)
        for start, stop in _windows(subject, type) if of_type else ():
            _check_disjoint(subject, of_type, start, stop)
    sizes = ", ".join(f"{info.split} {info.shape[0]:,}" for info in splits)
    return f"in range and disjoint: {sizes}"


def _check_disjoint(subject: Subject, splits: list[ArrayInfo], start: int, stop: int) -> None:
    names = [None, *(info.split for info in splits)]
    owners = np.zeros(stop - start, np.uint16)
    for number, info in enumerate(splits, 1):
        parent = subject.manifest.split_parents.get(info.split or "")
        for ids in _ids_between(subject, info, start, stop):
            ids.sort()
            found = owners[ids - start]
            found[1:][ids[1:] == ids[:-1]] = number
            if (bad := found != (names.index(parent) if parent in names else -1)).any():
                other, seed = names[found[bad][0]], f"{info.type} {ids[bad][0]:,}"
                if other == info.split:
                    raise Fault(f"{info.split} lists {seed} twice")
                where = f"but not in {parent}" if other is None else f"and leaks into {other}"
                raise Fault(f"{seed} is in {info.split} {where}")
            owners[ids - start] = number


def _windows(subject: Subject, type: str) -> Iterator[tuple[int, int]]:
    """Ranges of IDs for which two bytes each fit the budget."""
    count, size = subject.id_counts[type], max(subject.scanner.budget.resident_bytes // 2, 1)
    return ((start, min(start + size, count)) for start in range(0, count, size))


def _ids_between(subject: Subject, info: ArrayInfo, start: int, stop: int) -> Iterator[Array]:
    return (ids[(ids >= start) & (ids < stop)] for _, ids in subject.scan(info))
