"""One CSC for each relation, with IDs local to their types, as PyG's sampler wants them.

The relations lie end to end in int64 arrays named `indptr`, `indices` and `edge_ids`, so that a
thousand relations need no more open files than one.
"""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import xxhash

from graphprep.dtypes import Array
from graphprep.exporting.columns import Column, topology
from graphprep.progress import OnProgress, Progress
from graphprep.store.arrays import DATA_OFFSET, as_bytes, npy_header
from graphprep.store.dataset import Dataset
from graphprep.store.manifest import endpoints, to_json


class Relations:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        numbers = {name: number for number, name in enumerate(dataset.node_types)}
        ends = [[numbers[end] for end in endpoints(name)] for name in dataset.edge_types]
        self._source, self._destination = np.array(ends, np.int64).reshape(-1, 2).T
        counts = np.array([node_type.count for node_type in dataset.manifest.node_types])
        self._first_node = np.cumsum([0, *counts])
        edges = np.cumsum([0, *(edge_type.count for edge_type in dataset.manifest.edge_types)])
        # By array: where each relation begins, and where the last ends.
        self.bounds = {"indptr": np.cumsum([0, *(counts[self._destination] + 1)]), "indices": edges}
        if dataset.graph.edge_ids is not None:
            self.bounds["edge_ids"] = edges
        self.lengths = {name: int(bounds[-1]) for name, bounds in self.bounds.items()}
        self.nbytes = 8 * sum(self.lengths.values())

    def fingerprint(self) -> str:
        """Equal for datasets whose layouts are."""
        manifest = self._dataset.manifest
        hashes = {info.name: info.hashes for info in manifest.arrays if info.role == "graph"}
        facts = self._dataset.node_types, self._dataset.edge_types, sorted(hashes.items())
        return xxhash.xxh3_128_hexdigest(to_json(facts))

    def build(self, chunk_bytes: int, progress: OnProgress) -> dict[str, Array]:
        arrays = {name: np.zeros(length, np.int64) for name, length in self.lengths.items()}
        for name, at, values in self._pieces(chunk_bytes, progress):
            arrays[name][at : at + len(values)] = values
        return arrays

    def write(self, folder: Path, chunk_bytes: int, progress: OnProgress) -> None:
        for name, length in self.lengths.items():
            with (folder / f"{name}.npy").open("wb") as file:
                file.write(npy_header(np.int64, (length,)))
                file.truncate(DATA_OFFSET + 8 * length)
        for name, at, values in self._pieces(chunk_bytes, progress):
            with (folder / f"{name}.npy").open("r+b") as file:
                file.seek(DATA_OFFSET + 8 * at)
                file.write(as_bytes(values.astype(np.int64, copy=False)))

    def _pieces(self, chunk_bytes: int, progress: OnProgress) -> Iterator[tuple[str, int, Array]]:
        """(array, position, values) for all but each relation's leading 0 in `indptr`."""
        graph = {name: column.verified() for name, column in topology(self._dataset).items()}
        step, total = max(chunk_bytes // 8, 1), self.lengths["indices"]
        written = np.zeros(len(self._source), np.int64)
        for node_type, (low, high) in enumerate(pairwise(self._first_node.tolist())):
            incoming = np.flatnonzero(self._destination == node_type)
            width = max(step // max(len(incoming), 1), 1)
            for first in range(low, high, width) if len(incoming) else ():
                offsets = graph["indptr"].read(first, min(first + width, high) + 1).astype(np.int64)
                degrees = np.zeros((len(incoming), len(offsets) - 1), np.int64)
                before = written.copy()
                for start in range(int(offsets[0]), int(offsets[-1]), step):
                    stop = min(start + step, int(offsets[-1]))
                    types = np.zeros(stop - start, np.uint8)
                    if "type_per_edge" in graph:
                        types = graph["type_per_edge"].read(start, stop)
                    cells = np.arange(degrees.shape[1]).repeat(np.diff(offsets.clip(start, stop)))
                    cells += incoming.searchsorted(types) * degrees.shape[1]
                    degrees += np.bincount(cells, minlength=degrees.size).reshape(degrees.shape)
                    yield from self._edges(graph, start, types, written)
                    progress(Progress("relations", stop, total, "edges"))
                for relation, row in zip(incoming, degrees, strict=True):
                    at = int(self.bounds["indptr"][relation]) + 1 + first - low
                    yield "indptr", at, before[relation] + row.cumsum()

    def _edges(
        self, graph: dict[str, Column], start: int, types: Array, written: Array
    ) -> Iterator[tuple[str, int, Array]]:
        """A run of edges, dealt to their relations. `written` counts what each has so far."""
        order, counts = np.argsort(types, kind="stable"), np.bincount(types, minlength=len(written))
        ends = counts.cumsum()
        for name in self.lengths.keys() - {"indptr"}:
            values = graph[name].read(start, start + len(types))[order]
            for relation in np.flatnonzero(counts):
                part = values[ends[relation] - counts[relation] : ends[relation]]
                if name == "indices":
                    part = part - self._first_node[self._source[relation]]
                yield name, int(self.bounds[name][relation] + written[relation]), part
        written += counts
