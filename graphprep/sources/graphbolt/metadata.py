"""`metadata.yaml`, raw or preprocessed, parsed once into frozen types."""

from collections.abc import Iterator
from typing import Annotated, Literal

import msgspec

from graphprep.errors import InputError, LimitError
from graphprep.sizes import MIB, format_size
from graphprep.sources.contents import MAX_COUNT
from graphprep.sources.tree import File
from graphprep.store.manifest import Count, Frozen

MAX_METADATA_BYTES = MIB

Name = Annotated[str, msgspec.Meta(min_length=1)]


class Data(Frozen, frozen=True, kw_only=True):
    format: Literal["numpy", "torch"]
    path: str
    name: Name | None = None


class Feature(Data, frozen=True, kw_only=True):
    domain: Literal["node", "edge", "graph"]
    name: Name
    type: str | None = None


class Nodes(Frozen, frozen=True, kw_only=True):
    num: Annotated[int, msgspec.Meta(ge=0, le=MAX_COUNT)]
    type: Name | None = None


class Edges(Frozen, frozen=True, kw_only=True):
    format: Literal["csv", "numpy"]
    path: str
    type: Name | None = None


class RawGraph(Frozen, frozen=True, kw_only=True):
    nodes: Annotated[list[Nodes], msgspec.Meta(min_length=1)]
    edges: Annotated[list[Edges], msgspec.Meta(min_length=1)]
    # What DGL's preprocessor turns into the graph's attributes.
    feature_data: list[Feature] | None = None


class Topology(Frozen, frozen=True, kw_only=True):
    type: Literal["FusedCSCSamplingGraph"]
    path: str


class ItemSet(Frozen, frozen=True, kw_only=True):
    data: list[Data]
    type: str | None = None


class TaskEntry(Frozen, frozen=True, kw_only=True):
    name: str | None = None
    num_classes: Count | None = None
    train_set: list[ItemSet] | None = None
    validation_set: list[ItemSet] | None = None
    test_set: list[ItemSet] | None = None

    def sets(self) -> list[tuple[str, ItemSet]]:
        by_split = {"train": self.train_set, "valid": self.validation_set, "test": self.test_set}
        return [(split, items) for split, sets in by_split.items() for items in sets or ()]


class Metadata(Frozen, frozen=True, kw_only=True):
    dataset_name: str | None = None
    graph: RawGraph | None = None
    graph_topology: Topology | None = None
    feature_data: list[Feature] | None = None
    tasks: list[TaskEntry] | None = None

    def paths(self) -> Iterator[str]:
        if self.graph:
            yield from (entry.path for entry in self.graph.edges)
            yield from (entry.path for entry in self.graph.feature_data or ())
        elif self.graph_topology:
            yield self.graph_topology.path
        yield from (feature.path for feature in self.feature_data or ())
        for task in self.tasks or ():
            yield from (data.path for _, items in task.sets() for data in items.data)


def read_metadata(file: File) -> Metadata:
    if file.size > MAX_METADATA_BYTES:
        raise LimitError(f"the limit is {format_size(MAX_METADATA_BYTES)}", file=file.name)
    with file.open() as stream:
        text = stream.read()
    try:
        metadata = msgspec.yaml.decode(text, type=Metadata)
    except msgspec.DecodeError as error:
        raise InputError(f"not valid GraphBolt metadata: {error}", file=file.name) from error
    if not (metadata.graph or metadata.graph_topology):
        raise InputError("it has neither `graph` nor `graph_topology`", file=file.name)
    return metadata
