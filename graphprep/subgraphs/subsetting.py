"""`subset`: from a dataset and selectors to a smaller dataset."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike

from graphprep.budget import plan_budget
from graphprep.errors import InputError, warn
from graphprep.progress import OnProgress, silent
from graphprep.store.dataset import Dataset, load
from graphprep.store.manifest import SUBGRAPH, Parent
from graphprep.subgraphs.arguments import real_number, strings, whole_number, whole_numbers
from graphprep.subgraphs.criteria import Criteria, Direction, SelectorSource
from graphprep.subgraphs.cut_splits import warn_of_left_out
from graphprep.subgraphs.cutting import bytes_held, require_memory, write_pieces
from graphprep.subgraphs.id_set import IdSet
from graphprep.subgraphs.labelling import Selection, labelling_bytes, select
from graphprep.subgraphs.output import PathLike, load_parent, publishing
from graphprep.subgraphs.piece import Piece, Rule
from graphprep.subgraphs.reader import ParentReader
from graphprep.subgraphs.where import Where


def subset(
    dataset: PathLike | Dataset,
    output: PathLike,
    *,
    node_types: str | Sequence[str] | None = (),
    edge_types: str | Sequence[str] | None = (),
    where: str | Sequence[str] | None = (),
    seeds: ArrayLike | None = None,
    seed_type: str | None = None,
    original_ids: bool = False,
    split: str | None = None,
    fraction: float | None = None,
    hops: int | None = None,
    fanouts: int | Sequence[int] | None = (),
    direction: Direction = "in",
    selector: SelectorSource | None = None,
    largest_component: bool = False,
    label: bool = False,
    seed: int = 0,
    memory: int | str | None = None,
    threads: int | None = None,
    scratch: PathLike | None = None,
    force: bool = False,
    progress: OnProgress = silent,
) -> Dataset:
    """Write some nodes of `dataset`, and the edges between them, as `graphprep subset` does.

    The options apply in this order, each to what those before it kept. `selector` is
    `module:name`, a class or function that is called with the parent `Dataset`, or a `Selector`.
    """
    budget, stored = plan_budget(memory, threads), load_parent(dataset)
    # As objects, because NumPy would make floats of a mix of int64 and uint64.
    seed_dtype = object if original_ids and not hasattr(seeds, "dtype") else None
    criteria = Criteria(
        node_types=strings(node_types, "node_types"),
        edge_types=strings(edge_types, "edge_types"),
        where=strings(where, "where"),
        seeds=None if seeds is None else np.asarray(seeds, seed_dtype),
        seed_type=seed_type,
        original_ids=bool(original_ids),
        split=split,
        fraction=None if fraction is None else real_number(fraction, "fraction"),
        hops=None if hops is None else whole_number(hops, "hops"),
        fanouts=whole_numbers(fanouts, "fanouts"),
        direction=direction,
        selector=selector,
        largest_component=largest_component,
        seed=whole_number(seed, "seed"),
    )
    manifest = stored.manifest
    rule = Rule(manifest, criteria.kept_types(stored))
    kept_types = tuple(compress(stored.edge_types, rule.kept_types))
    record = Parent(
        name=manifest.name,
        fingerprint=manifest.fingerprint,
        edge_types=kept_types if criteria.edge_types else None,
        labelled=bool(label),
        selection=criteria.record(),
    )
    with publishing(stored, output, budget, scratch, force, progress) as (parent, folder):
        (chosen,) = parent.scanner.workers.run([lambda: _choose(parent, criteria, rule, label)])
        warn_of_left_out(manifest)
        labels = chosen.labels
        extras = {} if labels is None else {SUBGRAPH: labels.take}
        piece = Piece.around(chosen.nodes, rule, folder, record, extras)
        write_pieces(parent, [piece], rule, 0 if labels is None else labels.nbytes)
    return load(output)


def _choose(parent: ParentReader, criteria: Criteria, rule: Rule, label: bool) -> Selection:
    steps, total = criteria.selectors(parent), parent.num_nodes
    selecting = labelling_bytes(total, label or any(hasattr(step, "keeps") for step in steps))
    cutting = bytes_held(rule, 1) + label * total * parent.dataset.graph.indices.itemsize
    require_memory(max(selecting, cutting), parent.scanner.budget, "this subset")
    chosen = Selection(IdSet(total))
    chosen.nodes.fill()
    for step in steps:
        among = chosen.nodes
        chosen = select(parent, step, among, rule.kept_types, label and step is steps[-1])
        if not chosen.nodes:
            raise InputError("no node is selected", file=parent.dataset.path)
        if isinstance(step, Where):
            for type in step.node_types:
                if _has_type(parent, among, type) and not _has_type(parent, chosen.nodes, type):
                    warn(f"--where {step.condition!r} leaves no node of the type {type}")
    return chosen


def _has_type(parent: ParentReader, nodes: IdSet, type: str) -> bool:
    return next(nodes.batches(*parent.span(type), parent.step), None) is not None
