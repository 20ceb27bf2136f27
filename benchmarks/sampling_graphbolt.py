"""GraphBolt's side of sampling.py, which runs it in DGL's own environment.

Arguments: indptr.npy indices.npy seeds.npy THREADS FANOUT...
"""

import json
import sys
import time

import dgl
import dgl.graphbolt as gb
import numpy as np
import torch


def main():
    indptr, indices, seeds = (torch.from_numpy(np.load(path)) for path in sys.argv[1:4])
    threads, *fanouts = map(int, sys.argv[4:])
    torch.set_num_threads(threads)
    graph = gb.fused_csc_sampling_graph(indptr, indices)

    def sample(seeds):
        batches = gb.ItemSampler(gb.ItemSet(seeds.flatten(), names="seeds"), seeds.shape[1])
        # GraphBolt applies its last fanout to the seeds.
        sampled = batches.sample_neighbor(graph, fanouts[::-1])
        return sum(
            len(subgraph.sampled_csc.indices)
            for batch in sampled
            for subgraph in batch.sampled_subgraphs
        )

    sample(seeds[:4])
    started = time.perf_counter()
    edges = sample(seeds)
    seconds = time.perf_counter() - started
    print(json.dumps({"version": dgl.__version__, "edges": edges, "seconds": seconds}))


if __name__ == "__main__":
    main()
