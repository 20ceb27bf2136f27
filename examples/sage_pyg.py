"""GraphSAGE with PyG's NeighborLoader, over the mapped arrays.

graphprep convert ogbn-arxiv -o arxiv --reverse-edges --dedup
python examples/sage_pyg.py arxiv
"""

import argparse

import torch
from torch.nn import functional as F
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn import GraphSAGE

import graphprep


def predict(model, batch):
    """The outputs and labels of the seeds, which come first in a batch."""
    outputs = model(batch.x.float(), batch.edge_index)
    return outputs[: batch.batch_size], batch.y[: batch.batch_size].view(-1)


def train_epoch(model, optimiser, loader):
    """Returns each batch's loss."""
    losses = []
    for batch in loader:
        loss = F.cross_entropy(*predict(model, batch))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


@torch.no_grad()
def accuracy(model, loader):
    results = (predict(model, batch) for batch in loader)
    return torch.cat([outputs.argmax(1) == labels for outputs, labels in results]).float().mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset", help="a converted graph with one node type, and classes")
    parser.add_argument("--epochs", type=int, default=5)
    args = parser.parse_args()
    ds = graphprep.load(args.dataset)
    stores = ds.to_pyg()
    loaders = {
        split: NeighborLoader(
            stores,
            [15, 10],
            input_nodes=torch.tensor(ds.splits[split]["node"]["seeds"]),
            batch_size=1024,
            shuffle=split == "train",
        )
        for split in ("train", "valid")
    }
    torch.manual_seed(0)
    model = GraphSAGE(ds.node_data["node"]["feat"].shape[1], 128, 2, ds.manifest.task.num_classes)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    for epoch in range(args.epochs):
        losses = train_epoch(model, optimiser, loaders["train"])
        valid = accuracy(model, loaders["valid"])
        print(f"epoch {epoch}: loss {sum(losses) / len(losses):.4f}, valid accuracy {valid:.4f}")
