"""A GIN with bond features on one of OGB's molecule sets, scored by `ogb`'s Evaluator.

graphprep convert ogbg-molbace -o molbace
python examples/classify_molecules.py molbace
"""

import argparse
import sys

import torch
from torch import nn
from torch.nn import functional as F
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GINEConv, global_mean_pool

import graphprep

# Importing ogb asks the package index for updates, unless it cannot import `outdated`.
sys.modules["outdated"] = None
from ogb.graphproppred import Evaluator  # noqa: E402
from ogb.graphproppred.mol_encoder import AtomEncoder, BondEncoder  # noqa: E402


class Gin(nn.Module):
    def __init__(self, tasks, width=64, depth=3):
        super().__init__()
        self.atoms, self.bonds = AtomEncoder(width), BondEncoder(width)
        self.layers = nn.ModuleList(
            GINEConv(nn.Sequential(nn.Linear(width, width), nn.LayerNorm(width), nn.ReLU()))
            for _ in range(depth)
        )
        self.output = nn.Linear(width, tasks)

    def forward(self, batch):
        h, bonds = self.atoms(batch.x), self.bonds(batch.edge_attr)
        for layer in self.layers:
            h = h + layer(h, batch.edge_index, bonds)
        return self.output(global_mean_pool(h, batch.batch))


def train_epoch(model, optimiser, graphs):
    """Returns each batch's loss."""
    losses = []
    for batch in DataLoader(graphs, batch_size=32, shuffle=True):
        outputs, known = model(batch), ~batch.y.isnan()
        loss = F.binary_cross_entropy_with_logits(outputs[known], batch.y[known].to(outputs.dtype))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


@torch.no_grad()
def score(model, graphs, evaluator):
    results = [(batch.y, model(batch)) for batch in DataLoader(graphs, batch_size=256)]
    y_true, y_pred = map(torch.cat, zip(*results, strict=True))
    return evaluator.eval({"y_true": y_true, "y_pred": y_pred})[evaluator.eval_metric]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset", help="a converted ogbg-mol* set with classes")
    parser.add_argument("--epochs", type=int, default=20)
    args = parser.parse_args()
    graphs = graphprep.load(args.dataset).to_pyg()
    split, evaluator = graphs.get_idx_split(), Evaluator(graphs.name)
    torch.manual_seed(0)
    model = Gin(graphs.num_tasks)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.001)
    for epoch in range(args.epochs):
        losses = train_epoch(model, optimiser, graphs[split["train"]])
        valid = score(model, graphs[split["valid"]], evaluator)
        print(f"epoch {epoch}: loss {sum(losses) / len(losses):.4f}, valid {valid:.4f}")
    print(f"test {evaluator.eval_metric} {score(model, graphs[split['test']], evaluator):.4f}")
