"""`to_pyg()` and `export --to pyg`, under PyG's own loaders and layers."""

import pickle
from collections import Counter

import numpy as np
import pytest
import scipy.sparse
import torch
import torch_geometric
from numpy.testing import assert_allclose, assert_array_equal
from ogb.graphproppred import PygGraphPropPredDataset
from ogb.nodeproppred import PygNodePropPredDataset
from torch_geometric.data import HeteroData
from torch_geometric.loader import LinkNeighborLoader, NeighborLoader
from torch_geometric.nn import GraphSAGE, SAGEConv

import graphprep
from examples import classify_molecules, sage_pyg
from tests.expected_warnings import text_left_out_of_tensors
from tests.exporting.trainer_data import (
    edges_by_type,
    mapped_file,
    ogb_root,
    run_example,
    tensor_columns,
)
from tests.raw_data import real
from tests.sampling.datasets import write_example

NAMES = {"node": {"feat": "x", "label": "y"}, "edge": {"feat": "edge_attr"}}


@pytest.fixture(params=["stores", "export", "in_memory"])
def opened(request, out):
    """Gives a loader's `data` and `transform`."""

    def open(ds):
        if request.param == "in_memory":
            return ds.to_pyg(in_memory=True), None
        export = request.param == "export"
        stores = ds.to_pyg(
            exported=graphprep.export(ds.path, out, to="pyg").path if export else None
        )
        return stores, stores.add_edge_data

    return open


def is_typed(ds):
    return len(ds.node_types) > 1 or len(ds.edge_types) > 1


def assert_rows(ds, kind, type, columns, storage, ids):
    for name in tensor_columns(columns):
        expected = ds.gather(type, name, ids)
        rows = storage[NAMES[kind].get(name, f"{kind}_{name}")]
        assert_array_equal(rows.reshape(expected.shape), expected)


def checked_edges(ds, batch):
    """The batch's edges in the dataset's IDs, once all its rows are right and SAGEConv has run."""
    typed, edges = isinstance(batch, HeteroData), {}
    nodes = {type: batch[type] if typed else batch for type in ds.node_types}
    for type, storage in nodes.items():
        assert_rows(ds, "node", type, ds.node_data[type], storage, storage.n_id.numpy())
    for type, listed in edges_by_type(ds).items():
        source, _, destination = key = tuple(type.split(":"))
        storage = batch[key] if typed else batch
        u, v = nodes[source].n_id, nodes[destination].n_id
        pairs = torch.stack([u[storage.edge_index[0]], v[storage.edge_index[1]]], 1).tolist()
        edges[type] = [listed[place] for place in storage.e_id.tolist()]
        assert pairs == [list(edge[:2]) for edge in edges[type]]
        assert_rows(ds, "edge", type, ds.edge_data[type], storage, [e[2] for e in edges[type]])
        ones = torch.ones(len(u), 2), torch.ones(len(v), 2)
        assert SAGEConv(2, 3)(ones, storage.edge_index).shape == (len(v), 3)
    return edges


@pytest.mark.parametrize(
    "name",
    [
        "int8",
        "proteins",
        "collab",
        "ddi",
        "library",
        "bipartite",
        "mag240m",
        "biokg",
        *(pytest.param(name, marks=text_left_out_of_tensors) for name in ("tables", "part")),
    ],
)
def test_a_batch_has_every_edge_of_its_seeds_and_the_right_rows(datasets, opened, name):
    ds = datasets[name]
    data, transform = opened(ds)
    for type in ds.node_types:
        seeds = ds.all_nodes(type)[::-3][:12].tolist()
        inputs = (type, torch.tensor(seeds)) if is_typed(ds) else torch.tensor(seeds)
        loader = NeighborLoader(data, [-1], inputs, batch_size=12, transform=transform)
        for edge_type, edges in checked_edges(ds, next(iter(loader))).items():
            into = edges_by_type(ds)[edge_type] if edge_type.endswith(f":{type}") else []
            assert Counter(edges) == Counter(edge for edge in into if edge[1] in seeds)


@pytest.mark.parametrize("name", ["collab", "ddi", "library"])
def test_link_batches_with_negatives(datasets, opened, name):
    ds = datasets[name]
    data, transform = opened(ds)
    type = ds.edge_types[0]
    key = tuple(type.split(":")) if is_typed(ds) else None
    pairs = torch.tensor([edge[:2] for edge in edges_by_type(ds)[type][-16:]]).T
    links = pairs if key is None and transform is None else (key, pairs)
    options = {"neg_sampling_ratio": 1.0, "batch_size": 16, "transform": transform}
    batch = next(iter(LinkNeighborLoader(data, [4, 4], links, **options)))
    assert checked_edges(ds, batch)[type]
    storage, ends = (batch[key], (batch[key[0]], batch[key[2]])) if key else (batch, (batch,) * 2)
    assert storage.edge_label.tolist() == [1] * 16 + [0] * 16
    for end, nodes in enumerate(ends):
        assert_array_equal(nodes.n_id[storage.edge_label_index[end, :16]], pairs[end])


@pytest.mark.parametrize("workers", [0, 1])
def test_the_sampler_reads_the_datasets_own_files(datasets, workers):
    ds = datasets["arxiv"]
    seeds = torch.tensor(ds.splits["train"]["node"]["seeds"])
    loader = NeighborLoader(ds.to_pyg(), [5, 5], seeds, batch_size=64, num_workers=workers)
    assert sum(len(checked_edges(ds, batch)["node:to:node"]) for batch in loader)
    assert mapped_file(loader.node_sampler.row) == ds.path / "graph/indices.npy"
    assert mapped_file(loader.node_sampler.colptr) == ds.path / "graph/indptr.npy"


@pytest.mark.parametrize("dtypes", [("int64", "int32"), ("int32", "int64")], ids="-".join)
def test_mixed_widths_need_a_copy_or_an_export(tmp_path, out, dtypes):
    ds = write_example(tmp_path / "ds", dtypes=dtypes)
    with pytest.raises(graphprep.InputError, match=r"graphprep export .* --to pyg"):
        ds.to_pyg(memory=16)
    mapped = ds.to_pyg(exported=graphprep.export(ds.path, out, to="pyg").path, memory=16)
    assert mapped_file(mapped.graph_store.csc()[0]) == out / "indices.npy"
    for stores in (mapped, ds.to_pyg()):
        batch = next(iter(NeighborLoader(stores, [-1, -1], torch.tensor([3]))))
        assert batch.n_id.tolist() == [3, 0, 1]
        assert batch.edge_index.tolist() == [[1, 2, 1], [0, 0, 2]]


def test_refusals(datasets, tmp_path, out):
    ds = datasets["library"]
    graphprep.export(datasets["mag240m"].path, out, to="pyg")
    for options, cause in [
        ({"exported": out}, "another graph"),
        ({"exported": tmp_path}, "not an export"),
        ({"in_memory": True, "memory": "1KiB"}, "the whole graph takes"),
    ]:
        with pytest.raises(graphprep.InputError, match=cause):
            ds.to_pyg(**options)
    (out / "indices.npy").write_bytes(b"")
    with pytest.raises(graphprep.InputError, match="wrong size"):
        datasets["mag240m"].to_pyg(exported=out)
    with pytest.raises(graphprep.InputError, match="read-only"):
        ds.to_pyg().feature_store["paper", "x", None] = torch.zeros(200, 5)


def test_the_feature_store_answers_every_kind_of_index(datasets):
    ds = datasets["library"]
    store, feat = ds.to_pyg().feature_store, ds.node_data["paper"]["feat"]
    for index in (3, slice(2, 9, 2), torch.tensor([5, 1]), torch.tensor(feat[:, 0] > 0.5)):
        assert_array_equal(store.get_tensor("paper", "x", index), feat[index])
    assert_array_equal(store.get_tensor("paper", "x", None), feat)
    assert store.get_tensor_size("paper", "x") == (200, 5)


def assert_same_graphs(ours, theirs):
    assert (len(ours), ours.num_tasks) == (len(theirs), theirs.num_tasks)
    assert (ours.num_classes, ours.eval_metric) == (theirs.num_classes, theirs.eval_metric)
    for split, seeds in theirs.get_idx_split().items():
        torch.testing.assert_close(ours.get_idx_split()[split], seeds)
    for got, expected in zip(ours, theirs, strict=True):
        assert set(got.keys()) == set(expected.keys())
        for key, value in in_edge_order(expected).items():
            if torch.is_tensor(value):
                assert_array_equal(in_edge_order(got)[key].numpy(), value.numpy(), key, strict=True)
            else:
                # pandas takes the subtoken "null" for a missing value.
                assert got[key] == value or (got[key], value) == (["null"], ["nan"])


def in_edge_order(graph):
    values = graph.to_dict()
    attributes = graph.edge_attr.T if "edge_attr" in graph else []
    order = np.lexsort([*attributes, *graph.edge_index])
    values["edge_index"] = graph.edge_index[:, order]
    return values | ({"edge_attr": graph.edge_attr[order]} if "edge_attr" in graph else {})


@pytest.mark.parametrize("name", ["molpcba", "ppa", "code2"])
def test_synthetic_sets_equal_ogbs(datasets, tmp_path, name):
    ds = datasets[name]
    theirs = PygGraphPropPredDataset(ds.manifest.name, datasets.ogb_root(name, tmp_path))
    assert_same_graphs(ds.to_pyg(), theirs)
    # As a worker process gets it where there is no fork.
    assert_same_graphs(pickle.loads(pickle.dumps(ds.to_pyg())), theirs)


def real_molecules(name, folder):
    raw = real(f"ogbg_{name}")
    ours = graphprep.convert(f"ogbg-{name}", folder / "ds", raw=raw).dataset.to_pyg()
    return ours, PygGraphPropPredDataset(ours.name, ogb_root(raw, ours.name, folder))


@pytest.mark.parametrize("name", ["molbace", "molesol"])
def test_real_molecules_equal_ogbs(tmp_path, name):
    assert_same_graphs(*real_molecules(name, tmp_path))


def test_molecule_losses_equal_those_on_ogbs_loader(tmp_path):
    def losses(graphs):
        torch.manual_seed(0)
        # Edge order changes the order of sums. In float64 that stays far below any real difference.
        model = classify_molecules.Gin(1).double()
        optimiser = torch.optim.Adam(model.parameters(), lr=0.001)
        train = graphs[graphs.get_idx_split()["train"]]
        return [classify_molecules.train_epoch(model, optimiser, train) for _ in range(2)]

    ours, theirs = real_molecules("molbace", tmp_path)
    assert_allclose(losses(ours), losses(theirs), rtol=1e-9)


def test_node_losses_equal_those_on_ogbs_loader(datasets, tmp_path, opened):
    reference = PygNodePropPredDataset("ogbn-arxiv", datasets.ogb_root("arxiv", tmp_path))

    def losses(data):
        torch.manual_seed(0)
        model = GraphSAGE(8, 32, 2, 40)
        optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
        seeds = reference.get_idx_split()["train"]
        loader = NeighborLoader(data, [-1, -1], seeds, batch_size=64, shuffle=True)
        return [sage_pyg.train_epoch(model, optimiser, loader) for _ in range(3)]

    assert_allclose(losses(opened(datasets["arxiv"])[0]), losses(reference[0]), rtol=1e-4)


@pytest.mark.parametrize("example", ["sage_pyg.py", "sage_torch.py"])
def test_the_sage_examples_learn(datasets, example):
    losses, _ = run_example(example, datasets["int8"].path)
    assert losses[-1] < losses[0]


def test_the_molecule_example_beats_chance(out):
    graphprep.convert("ogbg-molbace", out, raw=real("ogbg_molbace"))
    losses, printed = run_example("classify_molecules.py", out, "--epochs", 5)
    assert losses[-1] < losses[0]
    assert float(printed.split("test rocauc")[1]) > 0.55


@pytest.fixture(params=[False, True], ids=["untyped", "typed"])
def timed(request, tmp_path, out):
    """Node 0 has the neighbours 1 to 4. Their times, and their edges', are 40, 10, 30, 20."""
    rows = "".join(f"{node},0,{time},{time + 1}\n" for node, time in enumerate((40, 10, 30, 20), 1))
    (tmp_path / "e.csv").write_text(f"src,dst,at,label\n{rows}")
    (tmp_path / "n.csv").write_text("id,at\n0,0\n1,40\n2,10\n3,30\n4,20\n")
    options = {"nodes": tmp_path / "n.csv"}
    if request.param:
        (tmp_path / "e.csv").write_text(
            f"src,dst,at,label,r\n{rows}".replace("1\n", "1,a\n") + "0,1,5,5,b\n"
        )
        options["relation"] = "r"
    return graphprep.convert(tmp_path / "e.csv", out, **options).dataset


@pytest.mark.parametrize("name", ["node_at", "edge_at"])
def test_sampling_by_time_is_refused_on_stores_and_right_in_memory(timed, name):
    seeds = ("node", torch.tensor([0])) if is_typed(timed) else torch.tensor([0])
    options = {"input_nodes": seeds, "input_time": torch.tensor([25])}
    for time_attr in (name, "time"):
        with pytest.raises(graphprep.InputError, match=r"to_pyg\(in_memory=True\)"):
            NeighborLoader(timed.to_pyg(), [-1], time_attr=time_attr, **options)
    batch = next(
        iter(NeighborLoader(timed.to_pyg(in_memory=True), [-1], time_attr=name, **options))
    )
    assert sorted((batch["node"] if is_typed(timed) else batch).n_id.tolist()) == [0, 2, 4]


def test_a_column_of_edge_labels_never_replaces_a_link_loaders_target(timed):
    stores, key = timed.to_pyg(), ("node", "a", "node") if is_typed(timed) else None
    loader = LinkNeighborLoader(
        stores, [-1], edge_label_index=(key, torch.tensor([[2], [0]])),
        edge_label=torch.tensor([0.5]), transform=stores.add_edge_data,
    )  # fmt: skip
    batch = next(iter(loader))
    edges = batch[key] if key else batch
    assert edges.edge_label.tolist() == [0.5]
    assert sorted(edges.edge_label_.tolist()) == [11, 21, 31, 41]
    seeds = ("node", torch.tensor([0])) if key else torch.tensor([0])
    batch = next(iter(NeighborLoader(stores, [-1], seeds, transform=stores.add_edge_data)))
    assert sorted((batch[key] if key else batch).edge_label.tolist()) == [11, 21, 31, 41]


def test_a_whole_graph_has_its_splits_as_masks(tmp_path, out):
    (tmp_path / "e.csv").write_text("src,dst\n0,1\n2,3\n")
    (tmp_path / "n.csv").write_text("id,label,split\n0,a,train\n1,b,test\n2,a,val\n3,b,train\n")
    dataset = graphprep.convert(tmp_path / "e.csv", out, nodes=tmp_path / "n.csv").dataset
    data = dataset.to_pyg(in_memory=True)
    masks = [data[f"{split}_mask"].int().tolist() for split in ("train", "val", "test")]
    assert masks == [[1, 0, 0, 1], [0, 0, 1, 0], [0, 1, 0, 0]]


def test_the_lines_that_answer_planetoids_pickles_convert_them(tmp_path, out):
    features, classes = np.arange(1.0, 1013).reshape(506, 2), np.arange(506) % 3
    parts = {"graph": {0: [1], 1: [0, 505], 505: [1]}}
    for prefix, rows in (("", slice(2)), ("all", slice(504)), ("t", slice(504, None))):
        parts[f"{prefix}x"] = scipy.sparse.csr_matrix(features[rows])
        parts[f"{prefix}y"] = np.eye(3)[classes[rows]]
    (raw := tmp_path / "raw").mkdir()
    for name, part in parts.items():
        (raw / f"ind.toy.{name}").write_bytes(pickle.dumps(part))
    (raw / "ind.toy.test.index").write_text("504\n505\n")
    with pytest.raises(graphprep.InputError, match="Planetoid") as caught:
        graphprep.convert(raw, out)
    lines = [line.strip() for line in caught.value.remedy.splitlines()[1:]]
    exec("\n".join(lines), {"graphprep": graphprep, "torch_geometric": torch_geometric, "out": out})
    dataset = graphprep.load(out)
    assert dataset.graph.indices.tolist() == [1, 0, 505, 1]
    assert_array_equal(dataset.node_data["node"]["feat"], features)
    assert dataset.splits["test"]["node"]["seeds"].tolist() == [504, 505]
