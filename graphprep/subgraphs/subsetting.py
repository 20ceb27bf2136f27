"""`subset`: from a dataset and selectors to a smaller dataset."""

from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike

from graphprep.budget import plan_budget
from graphprep.errors import InputError
from graphprep.progress import OnProgress, silent
from graphprep.store.dataset import Dataset, load
from graphprep.store.manifest import SUBGRAPH, Parent
from graphprep.subgraphs.criteria import Criteria, Direction
from graphprep.subgraphs.cut_splits import warn_of_left_out
from graphprep.subgraphs.cutting import bytes_held, require_memory, write_pieces
from graphprep.subgraphs.id_set import IdSet
from graphprep.subgraphs.labelling import Selection, labelling_bytes, select
from graphprep.subgraphs.output import PathLike, load_parent, publishing
from graphprep.subgraphs.piece import Piece, Rule
from graphprep.subgraphs.protocol import Selector
from graphprep.subgraphs.reader import ParentReader


def subset(
    dataset: PathLike,
    output: PathLike,
    *,
    node_types: str | Sequence[str] = (),
    edge_types: str | Sequence[str] = (),
    where: str | Sequence[str] = (),
    seeds: ArrayLike | None = None,
    seed_type: str | None = None,
    split: str | None = None,
    fraction: float | None = None,
    hops: int | None = None,
    fanouts: Sequence[int] = (),
    direction: Direction = "in",
    selector: str | Callable[[Dataset], Selector] | None = None,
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
    `module:name`, or the class or function itself, which is called with the parent `Dataset`.
    """
    budget, stored = plan_budget(memory, threads), load_parent(dataset)
    criteria = Criteria(
        node_types=_several(node_types), edge_types=_several(edge_types), where=_several(where),
        seeds=None if seeds is None else np.asarray(seeds), seed_type=seed_type, split=split,
        fraction=None if fraction is None else float(fraction),
        hops=None if hops is None else int(hops), fanouts=tuple(map(int, fanouts)),
        direction=direction, selector=selector, largest_component=largest_component,
        seed=int(seed),
    )  # fmt: skip
    manifest = stored.manifest
    rule = Rule(manifest, criteria.kept_types(stored))
    record = Parent(
        name=manifest.name,
        fingerprint=manifest.fingerprint,
        edge_types=tuple(compress(stored.edge_types, rule.kept_types)) if edge_types else None,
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


def _several(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _choose(parent: ParentReader, criteria: Criteria, rule: Rule, label: bool) -> Selection:
    steps, total = criteria.selectors(parent), parent.num_nodes
    selecting = labelling_bytes(total, label or any(hasattr(step, "keeps") for step in steps))
    cutting = bytes_held(rule, 1) + label * total * parent.dataset.graph.indices.itemsize
    require_memory(max(selecting, cutting), parent.scanner.budget, "this subset")
    chosen = Selection(IdSet(total))
    chosen.nodes.fill()
    for step in steps:
        chosen = select(parent, step, chosen.nodes, rule.kept_types, label and step is steps[-1])
        if not chosen.nodes:
            raise InputError("no node is selected", file=parent.dataset.path)
    return chosen
