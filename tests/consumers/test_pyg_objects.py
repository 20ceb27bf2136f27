"""PyG's own objects as sources, and what `to_pyg` gives back for them."""

import pytest
import torch
from torch_geometric import seed_everything
from torch_geometric.data import Data, HeteroData, TemporalData
from torch_geometric.datasets import FakeDataset, FakeHeteroDataset, KarateClub
from torch_geometric.transforms import RandomLinkSplit, ToSparseTensor, ToUndirected

import graphprep

CHAIN = torch.tensor([[0, 1, 2], [1, 2, 3]])


@pytest.fixture
def convert(tmp_path):
    seed_everything(0)

    def checked(source):
        dataset = graphprep.convert(source, tmp_path / "out", force=True).dataset
        report = graphprep.validate(dataset.path, raw=source, device="cpu")
        assert report.ok, report.failures
        return dataset

    return checked


def edges(store, *names):
    columns = (store[name].tolist() for name in names)
    return sorted(zip(*store.edge_index.tolist(), *columns, strict=True))


def links(dataset, split, key="edge"):
    (arrays,) = dataset.splits[split].values()
    return arrays[key].tolist()


def test_a_graph_comes_back_equal(convert):
    data = KarateClub()[0]
    data.pos, data.edge_attr, data.edge_weight = (
        torch.rand(34, 2),
        torch.rand(156, 3),
        torch.rand(156),
    )
    data.val_mask = torch.stack([~data.train_mask, data.y == 1], 1)
    back = convert(data).to_pyg(in_memory=True)
    for name in ("x", "y", "pos", "train_mask", "val_mask"):
        assert back[name].dtype == data[name].dtype and torch.equal(back[name], data[name]), name
    assert edges(back, "edge_attr", "edge_weight") == edges(data, "edge_attr", "edge_weight")


@pytest.mark.filterwarnings("ignore:Sparse CSR tensor support")
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_a_transposed_adjacency_gives_the_edges(convert, layout):
    pairs = torch.tensor([[2, 0, 0, 3], [0, 3, 1, 1]])
    data = Data(None, pairs, torch.rand(4, 2), edge_weight=torch.rand(4), num_nodes=5)
    back = convert(ToSparseTensor(layout=layout)(data.clone())).to_pyg(in_memory=True)
    assert back.num_nodes == 5
    assert edges(back, "edge_attr", "edge_weight") == edges(data, "edge_attr", "edge_weight")


def test_splits_beside_the_graph_are_kept(convert):
    class WithSplits(KarateClub):
        def get_idx_split(self):
            return {"train": torch.tensor([3, 1]), "test": torch.tensor([7])}

    source = WithSplits(transform=lambda data: Data(data.x, data.edge_index, y=data.y))
    splits = convert(source).splits
    assert [splits[name]["node"]["seeds"].tolist() for name in ("train", "test")] == [[3, 1], [7]]


def test_a_typed_dataset_comes_back_equal(convert):
    source = FakeHeteroDataset(avg_num_nodes=20, edge_dim=2)
    data, back = source[0], convert(source).to_pyg(in_memory=True)
    assert all(torch.equal(back[type].x, data[type].x) for type in data.node_types)
    assert torch.equal(back["v0"].y, data["v0"].y)
    assert all(edges(back[t], "edge_attr") == edges(data[t], "edge_attr") for t in data.edge_types)


@pytest.mark.parametrize("task", ["graph", "node"])
def test_a_set_comes_back_equal(convert, task):
    source = FakeDataset(6, avg_num_nodes=12, edge_dim=2, task=task)[[4, 0, 2]]
    dataset = convert(source)
    assert (dataset.manifest.task.level, dataset.manifest.task.kind) == (task, "multiclass")
    for data, back in zip(source, dataset.to_pyg(), strict=True):
        assert torch.equal(back.x, data.x) and torch.equal(back.y.flatten(), data.y)
        assert edges(back, "edge_attr") == edges(data, "edge_attr")


@pytest.mark.parametrize("split_labels", [False, True])
def test_a_link_split_gives_the_training_graph(convert, split_labels):
    data = Data(edge_index=KarateClub()[0].edge_index, num_nodes=34)
    parts = RandomLinkSplit(is_undirected=True, split_labels=split_labels)(data)
    dataset, test = convert(parts), parts[2]
    assert edges(dataset.to_pyg(in_memory=True)) == edges(parts[0])
    if split_labels:
        expected = test.pos_edge_label_index, test.neg_edge_label_index
    else:
        expected = [test.edge_label_index[:, test.edge_label == label] for label in (1, 0)]
    assert [links(dataset, "test", k) for k in ("edge", "edge_neg")] == [
        e.T.tolist() for e in expected
    ]


def test_masked_edges_and_their_reverses_leave_the_graph(convert):
    data = HeteroData(user={"num_nodes": 3}, item={"num_nodes": 4})
    data["user", "buys", "item"].edge_index = CHAIN
    data = ToUndirected()(data)
    data["buys"].test_mask, data["buys"].edge_weight = (
        torch.tensor([0, 0, 1]).bool(),
        torch.arange(3.0),
    )
    with pytest.warns(graphprep.GraphprepWarning, match="leaves out 1 edge"):
        dataset = convert(data)
    back = dataset.to_pyg(in_memory=True)
    assert edges(back["buys"], "edge_weight") == [(0, 1, 0), (1, 2, 1)]
    assert edges(back["rev_buys"]) == [(1, 0), (2, 1)]
    assert (links(dataset, "test"), links(dataset, "test", "weight")) == ([[2, 3]], [2])


def test_links_of_no_stated_split_are_a_doubt_that_a_name_settles(convert):
    data = Data(edge_index=CHAIN, num_nodes=4, edge_label_index=torch.tensor([[3], [0]]))
    with pytest.warns(graphprep.GraphprepWarning, match="val_edge_index"):
        assert links(convert(data), "test") == [[3, 0]]
    data.val_edge_index = data.pop("edge_label_index")
    assert links(convert(data), "valid") == [[3, 0]]


def test_listed_labels_sparse_features_and_what_is_left_out(convert):
    data = Data(torch.eye(4).to_sparse(), CHAIN, meta={"a": 1})
    data.train_idx, data.train_y = torch.tensor([3, 0, 1]), torch.tensor([1, 0, 1])
    with pytest.warns(graphprep.GraphprepWarning, match="left out: meta"):
        back = convert(data).to_pyg(in_memory=True)
    assert torch.equal(back.x, torch.eye(4)) and back.y.tolist() == [0, 1, -1, 1]
    assert back.train_mask.tolist() == [True, True, False, True]


def test_events_are_edges_with_times(convert):
    events = TemporalData(CHAIN[0], CHAIN[1], torch.tensor([5, 6, 9]), torch.ones(3, 1))
    back = convert(events).to_pyg(in_memory=True)
    assert edges(back, "edge_time", "edge_attr") == [(0, 1, 5, [1]), (1, 2, 6, [1]), (2, 3, 9, [1])]


def test_the_reverse_of_a_test_edge_is_no_training_link(convert):
    data = Data(edge_index=torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]), num_nodes=3)
    data.test_mask = torch.tensor([False, False, False, True])
    data.train_mask = ~data.test_mask
    with pytest.warns(graphprep.GraphprepWarning, match="leaves out 2 edges"):
        dataset = convert(data)
    assert edges(dataset.to_pyg(in_memory=True)) == [(0, 1), (1, 0)]
    assert links(dataset, "train") == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        ([0.5, 1.0, 2.0], "regression"),
        ([True, False, True], "binary"),
        ([[[0.0, 1.0]], [[1.0, 1.0]], [[0.0, 0.0]]], "binary"),
        ([[0.5, 1.0, 2.0]] * 3, "regression"),
    ],
)
def test_the_labels_of_graphs_settle_the_task(convert, labels, kind):
    graphs = [
        Data(edge_index=CHAIN[:, :at], num_nodes=4, y=torch.tensor(label), smiles="C" * at)
        for at, label in enumerate(labels)
    ]
    dataset = convert(graphs)
    assert dataset.manifest.task.kind == kind
    assert [dataset.graph_data["smiles"][at] for at in range(3)] == ["", "C", "CC"]
    for data, back in zip(graphs, dataset.to_pyg(), strict=True):
        assert (edges(back), back.y.flatten().tolist()) == (edges(data), data.y.flatten().tolist())


def test_a_held_out_fact_leaves_its_own_relation(convert):
    both = torch.cat([CHAIN, CHAIN.flip(0)], 1)
    data = Data(edge_index=both, edge_type=torch.zeros(6).long(), num_nodes=4)
    data.test_edge_index, data.test_edge_type = CHAIN[:, :1], torch.tensor([0])
    with pytest.warns(graphprep.GraphprepWarning, match="leaves out 2 edges"):
        back = convert(data).to_pyg(in_memory=True)
    assert edges(back) == [(1, 2), (2, 1), (2, 3), (3, 2)]


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({"time": torch.arange(3), "test_pos_edge_index": CHAIN[:, :2]}, "2 held-out edges"),
        ({"test_pos_edge_index": CHAIN[:, :2].flip(0)}, "2 held-out edges"),
        ({"train_mask": torch.tensor([True, True, False])}, "1 edge of no split"),
    ],
)
def test_links_that_stay_are_counted(convert, attributes, words):
    with pytest.warns(graphprep.GraphprepWarning, match=words):
        dataset = convert(Data(edge_index=CHAIN, num_nodes=4, **attributes))
    assert words in dataset.manifest.doubts[0]


@pytest.mark.filterwarnings("ignore:Unable to accurately infer")
def test_a_type_without_a_count_is_a_doubt_that_num_nodes_settles(convert):
    data = HeteroData({("a", "to", "b"): {"edge_index": CHAIN}})
    with pytest.warns(graphprep.GraphprepWarning, match="set their num_nodes"):
        convert(data)
    data["a"].num_nodes, data["b"].num_nodes = 5, 7
    assert [type.count for type in convert(data).manifest.node_types] == [5, 7]


def test_each_graph_of_a_typed_set_converts_by_itself(convert):
    graphs = FakeHeteroDataset(num_graphs=2, avg_num_nodes=10, task="node")
    with pytest.raises(graphprep.InputError) as raised:
        convert(graphs)
    assert raised.value.remedy == "Convert each graph by itself."
    back = convert(graphs[1]).to_pyg(in_memory=True)
    assert all(edges(back[type]) == edges(graphs[1][type]) for type in graphs[1].edge_types)
