"""What `ogb`'s own loaders make of a source, held in memory."""

import contextlib
import io
import os
import shutil
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from graphprep.recipe.schema import Recipe
from graphprep.recipe.task import split_type
from graphprep.recipe.type_names import DEFAULT_EDGE_TYPE, DEFAULT_NODE_TYPE, GRAPHS, TRIPLES
from graphprep.runtime.dtypes import Array
from graphprep.runtime.errors import ResourceError
from graphprep.sources.io.tree import Tree
from graphprep.sources.source import Source
from graphprep.store.manifest import RELATION_FEATURES, ArrayKey, Role


@dataclass
class OgbData:
    node_counts: dict[str, int] = field(default_factory=dict)
    # (2, E), inverse edges interleaved, and many graphs as one disjoint union.
    edges: dict[str, Array] = field(default_factory=dict)
    arrays: dict[ArrayKey, Array] = field(default_factory=dict)
    # Only a knowledge graph has these.
    relation_ids: dict[str, int] = field(default_factory=dict)

    def add(
        self, role: Role, type: str | None, name: str, values: Any, split: str | None = None
    ) -> None:
        self.arrays[ArrayKey(role=role, type=type, name=name, split=split)] = np.asarray(values)


def require_ogb() -> None:
    if find_spec("ogb") is None:
        remedy = "Install graphprep's `ogb` extra."
        raise ResourceError("--ogb needs the ogb package", remedy=remedy)


def load_with_ogb(tree: Tree, recipe: Recipe, source: Source, scratch: Path) -> OgbData:
    """`source` is proof that the files are there, and that the pickles hold only plain data."""
    lsc = recipe.layout.startswith("lsc")
    # ogb renames files and writes caches, so it gets a copy made of links.
    folder = scratch / ("wikikg90m-v2" if recipe.layout == "lsc-kg" else "mag240m_kddcup2021")
    (folder / "processed").mkdir(parents=True)
    (folder / "RELEASE_v1.txt").touch()
    lsc_files = ("processed/", "meta.pt", "split_dict.pt")
    wanted = lsc_files if lsc else ("raw/", f"split/{recipe.split}/")
    for path, file in tree.files.items():
        if path.startswith(wanted) and ".." not in path.split("/"):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            if file.member is None:
                (folder / path).symlink_to(Path(file.name).resolve())
            else:
                with file.open() as content, (folder / path).open("wb") as copy:
                    shutil.copyfileobj(content, copy)
    with _quiet_offline_ogb():
        if recipe.layout == "lsc-kg":
            return _load_wikikg90m(scratch)
        loaded = _load_mag240m(scratch, source) if lsc else _load(folder, recipe, source)
    if source.is_knowledge_graph:
        _type_by_relation(loaded, len(source.relations))
    return loaded


@contextlib.contextmanager
def _quiet_offline_ogb() -> Iterator[None]:
    # With `outdated` importable, importing ogb asks the package index for updates.
    sys.modules.setdefault("outdated", None)  # type: ignore[arg-type]
    with (
        mock.patch.dict(os.environ, TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD="1"),
        warnings.catch_warnings(action="ignore"),
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        yield


def _load(folder: Path, recipe: Recipe, source: Source) -> OgbData:
    from ogb.graphproppred import GraphPropPredDataset
    from ogb.linkproppred import LinkPropPredDataset
    from ogb.nodeproppred import NodePropPredDataset

    def extras(kind: str) -> str:
        names = {key.name for key in source.columns if key.role == f"{kind}_data"}
        if kind == "edge" and source.is_knowledge_graph:
            names.add("reltype")
        return ",".join(f"{kind}_{name}" for name in sorted(names - {"feat", "label"})) or "None"

    typed_files = ("triplet-type-list.csv.gz", "edge_index_dict.npz")
    typed = any((folder / "raw" / name).exists() for name in typed_files)
    # With no "url" among these, ogb cannot download.
    meta = {
        "dir_path": str(folder),
        "version": "1",
        "download_name": recipe.folder,
        "num tasks": recipe.task.num_tasks,
        "num classes": recipe.task.num_classes or -1,
        "task type": f"{recipe.task.kind} prediction",
        "eval metric": recipe.task.metric,
        "split": recipe.split,
        "add_inverse_edge": str(recipe.inverse_edges),
        "additional node files": extras("node"),
        "additional edge files": extras("edge"),
        "is hetero": str(typed),
        "binary": str(recipe.layout == "ogb-npz"),
    }
    loaded = OgbData()
    if recipe.task.level == "link":
        dataset = LinkPropPredDataset(recipe.name, meta_dict=meta)
        _add_graph(loaded, dataset.graph)
        _add_link_splits(loaded, dataset, folder / "split" / (recipe.split or ""), source)
        return loaded
    if recipe.task.level == "graph":
        dataset = GraphPropPredDataset(recipe.name, meta_dict=meta)
        _add_untyped(loaded, dataset.graphs)
        labels = dataset.labels
        if recipe.task.kind == "subtoken":
            labels = np.array([" ".join(subtokens) for subtokens in labels], object)
        loaded.add("graph_data", None, "label", labels)
    else:
        dataset = NodePropPredDataset(recipe.name, meta_dict=meta)
        _add_graph(loaded, dataset.graph)
        for type, labels in _by_type(dataset.labels, DEFAULT_NODE_TYPE).items():
            loaded.add("node_data", type, "label", labels)
    default_type = GRAPHS if recipe.task.level == "graph" else recipe.labelled_type
    splits = dataset.get_idx_split() if recipe.split else {}
    for split, entry in splits.items():
        for type, seeds in _by_type(entry, default_type).items():
            loaded.add("split", type, "seeds", seeds, split)
    return loaded


def _by_type(entry: Any, default_type: str) -> dict[str, Any]:
    return entry if isinstance(entry, dict) else {default_type: entry}


def _add_untyped(loaded: OgbData, graphs: list[dict[str, Any]]) -> None:
    offsets = np.cumsum([0, *(graph["num_nodes"] for graph in graphs)])
    loaded.node_counts[DEFAULT_NODE_TYPE] = int(offsets[-1])
    shifted = [graph["edge_index"] + offset for graph, offset in zip(graphs, offsets, strict=False)]
    loaded.edges[DEFAULT_EDGE_TYPE] = np.concatenate(shifted, axis=1)
    for key, values in graphs[0].items():
        if key not in ("edge_index", "num_nodes") and values is not None:
            joined, name = np.concatenate([graph[key] for graph in graphs]), key.partition("_")[2]
            if key.startswith("node_"):
                loaded.add("node_data", DEFAULT_NODE_TYPE, name, joined)
            else:
                loaded.add("edge_data", DEFAULT_EDGE_TYPE, name, joined)


def _add_graph(loaded: OgbData, graph: dict[str, Any]) -> None:
    if "edge_index" in graph:
        _add_untyped(loaded, [graph])
        return
    loaded.node_counts = {type: int(count) for type, count in graph["num_nodes_dict"].items()}
    loaded.edges = {":".join(triple): edges for triple, edges in graph["edge_index_dict"].items()}
    for key in graph.keys() - {"num_nodes_dict", "edge_index_dict"}:
        name = key.partition("_")[2].removesuffix("_dict")
        for type, values in (graph[key] or {}).items():
            if key.startswith("node_"):
                loaded.add("node_data", type, name, values)
            else:
                loaded.add("edge_data", ":".join(type), name, values)


def _load_mag240m(root: Path, source: Source) -> OgbData:
    from ogb.lsc import MAG240MDataset

    dataset = MAG240MDataset(str(root))
    counts = {
        "author": dataset.num_authors,
        "institution": dataset.num_institutions,
        "paper": dataset.num_papers,
    }
    edges = {name: dataset.edge_index(*name.split(":")) for name in source.relations}
    loaded = OgbData(counts, edges)
    for name in ("feat", "label", "year"):
        loaded.add("node_data", "paper", name, getattr(dataset, f"paper_{name}"))
    for split, seeds in dataset.get_idx_split().items():
        loaded.add("split", "paper", "seeds", seeds, "test" if split == "test-whole" else split)
    return loaded


def _add_link_splits(loaded: OgbData, dataset: Any, folder: Path, source: Source) -> None:
    import torch

    if not source.splits:
        return
    if not (folder / "split_dict.pt").exists():
        # ogb insists on all three files; convert has warned of any that is missing.
        for split in ("train", "valid", "test"):
            if not (folder / f"{split}.pt").exists():
                torch.save({}, folder / f"{split}.pt")
    type = split_type(source.task) if source.task else None
    for split, arrays in dataset.get_edge_split().items():
        for name, values in arrays.items():
            if name.endswith("_type"):
                values = np.searchsorted(sorted(loaded.node_counts), values)
            loaded.add("split", type, name, values, split)


def _type_by_relation(loaded: OgbData, count: int) -> None:
    """Turn a knowledge graph's `reltype` columns into the order of its relations."""
    ids = {
        name: loaded.arrays.pop(ArrayKey(role="edge_data", type=name, name="reltype")).ravel()
        for name in loaded.edges
    }
    if DEFAULT_EDGE_TYPE in ids:
        loaded.edges = _by_relation(loaded.edges[DEFAULT_EDGE_TYPE], ids[DEFAULT_EDGE_TYPE], count)
        loaded.relation_ids = {name: id for id, name in enumerate(loaded.edges)}
    else:
        loaded.relation_ids = {name: int(values[0]) for name, values in ids.items() if len(values)}


def _by_relation(pairs: Array, relations: Array, count: int) -> dict[str, Array]:
    ends = np.cumsum(np.bincount(relations, minlength=count))[:-1]
    groups = np.split(pairs[:, np.argsort(relations, kind="stable")], ends, axis=1)
    return {f"node:{id}:node": group for id, group in enumerate(groups)}


def _load_wikikg90m(root: Path) -> OgbData:
    from ogb.lsc import WikiKG90Mv2Dataset

    dataset = WikiKG90Mv2Dataset(str(root))
    triples = dataset.train_hrt
    edges = _by_relation(triples[:, ::2].T, triples[:, 1], dataset.num_relations)
    loaded = OgbData({DEFAULT_NODE_TYPE: dataset.num_entities}, edges)
    loaded.relation_ids = {name: id for id, name in enumerate(edges)}
    loaded.add("node_data", DEFAULT_NODE_TYPE, "feat", dataset.entity_feat)
    loaded.add("graph_data", None, RELATION_FEATURES, dataset.relation_feat)
    splits = {"train": {"hrt": triples}, "valid": dataset.valid_dict["h,r->t"]}
    splits |= {name: dataset.test_dict(name)["h,r->t"] for name in ("test-dev", "test-challenge")}
    for split, arrays in splits.items():
        for name, values in arrays.items():
            loaded.add("split", TRIPLES, name, values, split)
    return loaded
