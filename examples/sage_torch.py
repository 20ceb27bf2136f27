"""GraphSAGE in plain PyTorch, on graphprep's own batches.

graphprep convert ogbn-arxiv -o arxiv --reverse-edges --dedup
python examples/sage_torch.py arxiv
"""

import argparse

import torch
from torch import nn
from torch.nn import functional as F

import graphprep


class Layer(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.own, self.neighbours = nn.Linear(inputs, outputs), nn.Linear(inputs, outputs, False)

    def forward(self, block, h):
        # A block is a CSC, so each destination's sources are one bag.
        mean = F.embedding_bag(block.indices, h, block.indptr, include_last_offset=True)
        return self.own(h[: len(block.dst_nodes)]) + self.neighbours(mean)


class Sage(nn.Module):
    def __init__(self, inputs, classes, hidden=128):
        super().__init__()
        self.first, self.second = Layer(inputs, hidden), Layer(hidden, classes)

    def forward(self, batch):
        h = self.first(batch.blocks[0], batch.features["node"]["feat"].float())
        return self.second(batch.blocks[1], h.relu())


def train(ds, epochs, *, fanouts=(15, 10), batch_size=1024, seed=0, device="cpu"):
    """Yields each epoch's mean loss, and the model."""
    torch.manual_seed(seed)
    model = Sage(ds.node_data["node"]["feat"].shape[1], ds.manifest.task.num_classes).to(device)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    loader = graphprep.BatchLoader(
        ds, "train", fanouts=fanouts, batch_size=batch_size, seed=seed, device=device
    )
    for epoch in range(epochs):
        total = 0.0
        for batch in loader.epoch(epoch):
            batch = batch.to_torch()
            loss = F.cross_entropy(model(batch), batch.labels.view(-1))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            total += loss.item()
        yield total / len(loader), model


@torch.no_grad()
def accuracy(model, ds, split, *, fanouts=(15, 10), device="cpu"):
    hits = []
    for batch in graphprep.BatchLoader(ds, split, fanouts=fanouts, device=device).epoch(0):
        batch = batch.to_torch()
        hits.append(model(batch).argmax(1) == batch.labels.view(-1))
    return torch.cat(hits).float().mean().item()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset", help="a converted graph with one node type, and classes")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    args = parser.parse_args()
    ds = graphprep.load(args.dataset)
    for epoch, (loss, model) in enumerate(train(ds, args.epochs, device=args.device)):
        valid = accuracy(model, ds, "valid", device=args.device)
        print(f"epoch {epoch}: loss {loss:.4f}, valid accuracy {valid:.4f}")
