"""The steps of tables.py that need a process of their own."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
from scipy.sparse import coo_array

ROWS_AT_ONCE = 2**21


def write(path, rows):
    """IDs such as `user_4820193375`. Sources are uniform, and destinations heavy-tailed."""
    rng, rows = np.random.default_rng(0), int(rows)
    numbers = rng.choice(10**10, rows // 10, replace=False)
    ids = pc.binary_join_element_wise("user_", pa.array(numbers).cast(pa.string()), "")
    schema = pa.schema(dict.fromkeys(("src", "dst"), pa.string()))
    with csv.CSVWriter(path, schema, write_options=csv.WriteOptions(quoting_style="none")) as file:
        for first in range(0, rows, ROWS_AT_ONCE):
            shares = rng.random((2, min(ROWS_AT_ONCE, rows - first))) ** [[1], [3]]
            ends = [ids.take((share * len(ids)).astype(np.int64)) for share in shares]
            file.write(pa.record_batch(ends, schema))


def peer(path, out):
    table = pd.read_csv(path)
    rows = len(table)
    codes, ids = pd.factorize(pd.concat([table["src"], table["dst"]], ignore_index=True))
    del table
    codes = codes.astype(np.int32)
    entries = (np.ones(rows, np.int32), (codes[:rows], codes[rows:]))
    matrix = coo_array(entries, shape=(len(ids), len(ids))).tocsc()
    Path(out).mkdir(exist_ok=True)
    for name in ("indptr", "indices", "data"):
        np.save(Path(out, f"{name}.npy"), getattr(matrix, name))
    ids.to_frame(name="id").to_parquet(Path(out, "ids.parquet"), index=False)


def compare(ours, theirs):
    """The two number the nodes differently, so each edge is hashed by its original IDs."""
    import graphprep

    dataset = graphprep.load(ours)
    indptr, indices, repeats = (
        np.load(Path(theirs, f"{n}.npy")) for n in ("indptr", "indices", "data")
    )
    ids = pd.read_parquet(Path(theirs, "ids.parquet"))["id"].to_numpy()
    weights = np.random.default_rng(0).integers(0, 2**64, (2, len(ids)), np.uint64)

    def fingerprint(indptr, indices, repeats, weights):
        sums = np.r_[np.uint64(0), np.cumsum(weights[0][indices] * repeats)]
        return (np.diff(sums[indptr]) * weights[1]).sum()

    expected = fingerprint(
        indptr, indices, repeats.astype(np.uint64), weights[:, dataset.local_ids("node", ids)]
    )
    found = fingerprint(dataset.graph.indptr, dataset.graph.indices, np.uint64(1), weights)
    if dataset.num_nodes() != len(ids) or found != expected:
        sys.exit("the graphs differ")


if __name__ == "__main__":
    {"write": write, "peer": peer, "compare": compare}[sys.argv[1]](*sys.argv[2:])
