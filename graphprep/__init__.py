"""Turn raw graph datasets into compact, verified CSC arrays inside a memory budget.

Only the names in `__all__` are public. They are imported on first use, so that the command line
starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from graphprep.errors import GraphprepError, GraphprepWarning, InputError, ResourceError
from graphprep.version import __version__

if TYPE_CHECKING:
    from graphprep.conversion import convert, estimate
    from graphprep.exporting.run import export
    from graphprep.fetch.download import download
    from graphprep.sampling.blocks import Block, sample_blocks
    from graphprep.sampling.loader import Batch, BatchLoader
    from graphprep.sampling.originals import original_edges, original_nodes
    from graphprep.sampling.walks import random_walks, skip_gram_pairs
    from graphprep.store.dataset import Dataset, load
    from graphprep.subgraphs.methods.request import PartitionRequest
    from graphprep.subgraphs.partitioning import partition
    from graphprep.subgraphs.protocol import Selector, SelectorEdges
    from graphprep.subgraphs.subsetting import subset
    from graphprep.synthetic.archive import synth
    from graphprep.validation.run import validate

_MODULES = {
    "Batch": "sampling.loader",
    "BatchLoader": "sampling.loader",
    "Block": "sampling.blocks",
    "Dataset": "store.dataset",
    "PartitionRequest": "subgraphs.methods.request",
    "Selector": "subgraphs.protocol",
    "SelectorEdges": "subgraphs.protocol",
    "convert": "conversion",
    "download": "fetch.download",
    "estimate": "conversion",
    "export": "exporting.run",
    "load": "store.dataset",
    "original_edges": "sampling.originals",
    "original_nodes": "sampling.originals",
    "partition": "subgraphs.partitioning",
    "random_walks": "sampling.walks",
    "sample_blocks": "sampling.blocks",
    "skip_gram_pairs": "sampling.walks",
    "subset": "subgraphs.subsetting",
    "synth": "synthetic.archive",
    "validate": "validation.run",
}

__all__ = [
    "Batch",
    "BatchLoader",
    "Block",
    "Dataset",
    "GraphprepError",
    "GraphprepWarning",
    "InputError",
    "PartitionRequest",
    "ResourceError",
    "Selector",
    "SelectorEdges",
    "__version__",
    "convert",
    "download",
    "estimate",
    "export",
    "load",
    "original_edges",
    "original_nodes",
    "partition",
    "random_walks",
    "sample_blocks",
    "skip_gram_pairs",
    "subset",
    "synth",
    "validate",
]


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'graphprep' has no attribute {name!r}")
    return getattr(import_module(f"graphprep.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
