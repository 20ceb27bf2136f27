"""GraphSAGE with DGL's GraphBolt, on a converted dataset or on its export.

graphprep convert ogbn-arxiv -o arxiv --reverse-edges --dedup
python examples/sage_graphbolt.py arxiv

graphprep export arxiv --to graphbolt -o exported
python examples/sage_graphbolt.py exported/graphbolt --exported
"""

import argparse

import dgl.graphbolt as gb
import torch
from dgl.nn import SAGEConv
from torch import nn
from torch.nn import functional as F

import graphprep


class Sage(nn.Module):
    def __init__(self, inputs, classes, hidden=128):
        super().__init__()
        self.first, self.second = (
            SAGEConv(inputs, hidden, "mean"),
            SAGEConv(hidden, classes, "mean"),
        )

    def forward(self, blocks, x):
        return self.second(blocks[1], self.first(blocks[0], x.float()).relu())


def batches(data, items, *, fanouts=(10, 15), batch_size=1024, shuffle=False):
    """Yields (blocks, features, labels). GraphBolt's last fanout is that of the seeds."""
    pipe = gb.ItemSampler(items, batch_size, shuffle=shuffle, seed=int(torch.randint(2**31, ())))
    pipe = pipe.sample_neighbor(data.graph, list(fanouts))
    for batch in pipe.fetch_feature(data.feature, node_feature_keys=["feat"]):
        yield batch.blocks, batch.node_features["feat"], batch.labels


def train_epoch(model, optimiser, batches):
    """Returns each batch's loss."""
    losses = []
    for blocks, x, labels in batches:
        loss = F.cross_entropy(model(blocks, x), labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


@torch.no_grad()
def accuracy(model, batches):
    hits = [model(blocks, x).argmax(1) == labels for blocks, x, labels in batches]
    return torch.cat(hits).float().mean().item()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset", help="a converted graph with one node type, and classes")
    parser.add_argument("--exported", action="store_true", help="the path is that of an export")
    parser.add_argument("--epochs", type=int, default=5)
    args = parser.parse_args()
    if args.exported:
        data = gb.OnDiskDataset(args.dataset).load()
    else:
        data = graphprep.load(args.dataset).to_graphbolt()
    task = data.tasks[0]
    torch.manual_seed(0)
    model = Sage(data.feature.size("node", None, "feat")[0], task.metadata["num_classes"])
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    for epoch in range(args.epochs):
        losses = train_epoch(model, optimiser, batches(data, task.train_set, shuffle=True))
        valid = accuracy(model, batches(data, task.validation_set))
        print(f"epoch {epoch}: loss {sum(losses) / len(losses):.4f}, valid accuracy {valid:.4f}")
