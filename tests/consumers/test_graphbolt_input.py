"""Datasets that DGL preprocesses here and now, converted, against what DGL itself loads."""

import shutil

import numpy as np
import pytest
import torch
from dgl import graphbolt as gb

import graphprep
from graphprep.runtime.errors import GraphprepWarning
from tests.expected_warnings import graphbolt_repairs
from tests.sources.graphbolt.graphbolt_data import WRITES, edges_of, preprocess, typed, untyped

EDGE, EDGE_ID = "node:to:node", "_ORIGINAL_EDGE_ID"
GRAPH = "preprocessed/fused_csc_sampling_graph.pt"

pytestmark = pytest.mark.filterwarnings("ignore:Edge feature is stored")


def converted(source, out):
    dataset = graphprep.convert(source, out).dataset
    report = graphprep.validate(out, raw=source, device="cpu")
    assert report.ok, report
    return dataset


def dgl_edges(graph, *columns):
    """As `edges_of`. Each column maps (type, CSC position, row) to a value, or to None."""
    types = list(graph.edge_type_to_id or [EDGE])
    offsets = [0] if graph.node_type_offset is None else graph.node_type_offset.tolist()
    starts = {name: offsets[i] for name, i in (graph.node_type_to_id or {"node": 0}).items()}
    ends = np.arange(graph.total_num_nodes).repeat(graph.csc_indptr.diff().numpy())
    rows, found = graph.edge_attributes[EDGE_ID].tolist(), []
    for at, (source, end) in enumerate(zip(graph.indices.tolist(), ends.tolist(), strict=True)):
        type = types[0 if graph.type_per_edge is None else graph.type_per_edge[at]]
        first, _, last = type.split(":")
        values = [v.tolist() for c in columns if (v := c(type, at, rows[at])) is not None]
        found.append((type, source - starts[first], end - starts[last], *values))
    return sorted(found)


@pytest.mark.parametrize("narrow", [True, False])
@pytest.mark.parametrize("form", ["raw", "preprocessed", "zip"])
@pytest.mark.parametrize("write", [untyped, typed])
@graphbolt_repairs
def test_the_result_equals_what_dgl_loads(write, form, narrow, tmp_path, out):
    folder = write(tmp_path / "in/set", 300, 2000)
    if form == "raw":
        dataset = converted(folder, out)
    preprocess(folder, narrow=narrow)
    (folder / "metadata.yaml").unlink()
    if form != "raw":
        archive = shutil.make_archive(tmp_path / "set", "zip", tmp_path, "in")
        dataset = converted(archive if form == "zip" else folder, out)
    theirs = gb.OnDiskDataset(str(folder), force_preprocess=False).load()

    assert (dataset.graph.indices.dtype, dataset.graph.indptr.dtype) == (np.int32, np.int32)
    np.testing.assert_array_equal(dataset.graph.indptr, theirs.graph.csc_indptr)
    features = {key: theirs.feature.read(*key) for key in theirs.feature.keys()}  # noqa: SIM118
    for (domain, type, name), values in features.items():
        by_domain = {
            "node": dataset.node_data.get(type or "node"),
            "edge": dataset.edge_data.get(type or EDGE),
            "graph": dataset.graph_data,
        }
        np.testing.assert_array_equal(by_domain[domain][name], values)
    for name, values in (theirs.graph.node_attributes or {}).items():
        ours = [dataset.node_data[type][name] for type in dataset.node_types]
        np.testing.assert_array_equal(np.concatenate(ours), values)

    key = ("edge", None, "row") if write is untyped else ("edge", WRITES, "note")
    expected = dgl_edges(
        theirs.graph, lambda type, _, row: features[key][row] if type == (key[1] or EDGE) else None
    )
    assert edges_of(dataset, key[2]) == expected
    if write is untyped:
        seeds, labels = theirs.tasks[0].train_set[:]
        (batch,) = graphprep.BatchLoader(dataset, "train", fanouts=[2], shuffle=False).epoch(0)
        assert (batch.seeds.tolist(), batch.labels.tolist()) == (seeds.tolist(), labels.tolist())
    else:
        pairs = theirs.tasks[0].train_set[:][WRITES]
        np.testing.assert_array_equal(dataset.splits["train"][WRITES]["edge"], pairs)


def test_a_graph_saved_by_hand_with_dtypes_that_disagree(tmp_path, out):
    folder = preprocess(typed(tmp_path / "set", 50, 400), narrow=False)
    graph = torch.load(folder / GRAPH)
    graph.indices = graph.indices.int()
    graph.add_edge_attribute("mask", torch.arange(graph.total_num_edges) % 3 == 0)
    torch.save(graph, folder / GRAPH)
    with pytest.warns(GraphprepWarning) as caught:
        dataset = converted(folder, out)
    for name in ("node_type_offset", "train_seeds.npy"):
        assert f"{name}: int64, but indices is int32; now both int32" in str(caught[0].message)
    mask = graph.edge_attributes["mask"]
    assert edges_of(dataset, "mask") == dgl_edges(graph, lambda _type, at, _row: mask[at])
