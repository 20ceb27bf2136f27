"""Damages datasets, and sets how they are validated."""

import json

import numpy as np
import xxhash

from graphprep.runtime.budget import Budget
from graphprep.store.arrays import npy_header
from graphprep.validation.sampling_run import SamplingRun

INDICES, INDPTR, TYPES, ROWS = (
    f"graph/{name}.npy" for name in ("indices", "indptr", "type_per_edge", "edge_ids")
)
# Batches of 16 edges, and room for about a hundred rows of `_parent_row` at a time.
TINY = Budget(threads=3, chunk_bytes=256, resident_bytes=400, sort_bytes=400)


def skip_sampling(monkeypatch):
    """It takes most of the time on small datasets, and maps pages outside the budget."""
    nothing = SamplingRun(device="none")
    monkeypatch.setattr("graphprep.validation.run.sampling_run", lambda *_, **__: nothing)


def use_budget(monkeypatch, budget):
    monkeypatch.setattr("graphprep.api.validating.plan_budget", lambda *_: budget)


class Victim:
    """A copy of a dataset. Arrays read by path are written back by `save`."""

    def __init__(self, folder):
        self.folder, self.arrays = folder, {}
        self.manifest = json.loads((folder / "manifest.json").read_text())

    def __getitem__(self, path):
        if path not in self.arrays:
            self.arrays[path] = np.load(self.folder / path)
        return self.arrays[path]

    def __setitem__(self, path, values):
        self.arrays[path] = values
        self.entry(path).update(dtype=values.dtype.name, shape=values.shape)

    def entry(self, path):
        return next(entry for entry in self.manifest["arrays"] if entry["path"] == path)

    def edit_bytes(self, path, change):
        (self.folder / path).write_bytes(change((self.folder / path).read_bytes()))

    def destinations(self):
        return np.repeat(np.arange(len(self[INDPTR]) - 1), np.diff(self[INDPTR]))

    def neighbours_in_a_column(self, condition):
        """The first position p where p and p + 1 share a column and `condition` holds."""
        return np.flatnonzero((np.diff(self.destinations()) == 0) & condition)[0]

    def alone_in_its_column(self):
        return self[INDPTR][np.flatnonzero(np.diff(self[INDPTR]) == 1)[0]]

    def swap(self, path, position):
        self[path][[position, position + 1]] = self[path][[position + 1, position]]

    def save(self, rehash):
        for path, values in self.arrays.items():
            (self.folder / path).write_bytes(
                npy_header(values.dtype, values.shape) + values.tobytes()
            )
        for entry in self.manifest["arrays"] if rehash else ():
            if (self.folder / entry["path"]).is_file():
                entry["hashes"] = [
                    xxhash.xxh3_128_hexdigest((self.folder / entry["path"]).read_bytes()[4096:])
                ]
        (self.folder / "manifest.json").write_text(json.dumps(self.manifest))
