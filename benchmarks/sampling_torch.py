"""Neighbour sampling in plain PyTorch: the baseline that the raw kernels have to beat.

It does the same job, several batches at once: distinct edges by Floyd's algorithm, then numbering
by first appearance. Only the draws differ.
"""

import torch

from graphprep.sampling.blocks import Block


def pick_edges(indptr, nodes, fanout):
    """How many edges each node gets, and their CSC positions."""
    starts = indptr[nodes].long()
    degrees = indptr[nodes + 1] - starts
    sizes = degrees.clamp(max=fanout)
    picks = torch.empty((fanout, len(nodes)), dtype=torch.long, device=nodes.device)
    for n in range(fanout):
        newest = degrees - sizes + n
        pick = torch.randint_like(newest, 2**62) % (newest + 1)
        picks[n] = torch.where((picks[:n] == pick).any(0), newest, pick)
    wanted = torch.arange(fanout, device=nodes.device) < sizes[:, None]
    return sizes, (picks + starts).T[wanted]


def number_nodes(keys):
    """The distinct keys in order of first appearance, and each key's place among them."""
    distinct, inverse = torch.unique(keys, return_inverse=True)
    places = torch.arange(len(keys), device=keys.device)
    firsts = torch.full_like(distinct, len(keys)).scatter_reduce_(0, inverse, places, "amin")
    is_first = firsts[inverse] == places
    return keys[is_first], (is_first.cumsum(0) - 1)[firsts][inverse]


def sample_batches(indptr, indices, seeds, fanouts):
    """seeds: (batches, size), distinct within a row. Returns each batch's blocks."""
    num_nodes, batches = len(indptr) - 1, torch.arange(len(seeds), device=seeds.device)
    # A key is batch * num_nodes + node. Keys stay in order of first appearance over all batches.
    keys = (batches[:, None] * num_nodes + seeds).flatten()
    sampled = [[] for _ in seeds]
    for fanout in fanouts:
        dst, dst_batch = keys % num_nodes, keys // num_nodes
        sizes, positions = pick_edges(indptr, dst, fanout)
        edge_batch = dst_batch.repeat_interleave(sizes, output_size=len(positions))
        found, places = number_nodes(torch.cat([keys, edge_batch * num_nodes + indices[positions]]))
        src_batch, order = torch.sort(found // num_nodes, stable=True)
        keys = found[order]
        ends = torch.arange(len(seeds) + 1, device=seeds.device)
        bounds = [torch.searchsorted(owner, ends) for owner in (src_batch, dst_batch, edge_batch)]
        local = torch.empty_like(order)
        local[order] = torch.arange(len(order), device=seeds.device) - bounds[0][src_batch]
        local, src = local[places[len(dst) :]], keys % num_nodes
        offsets = torch.cat([sizes.new_zeros(1), sizes.cumsum(0)])
        s, d, e = torch.stack(bounds).tolist()
        for b, blocks in enumerate(sampled):
            nodes = src[s[b] : s[b + 1]], dst[d[b] : d[b + 1]]
            edges = local[e[b] : e[b + 1]], positions[e[b] : e[b + 1]]
            blocks.insert(0, Block(*nodes, offsets[d[b] : d[b + 1] + 1] - e[b], *edges))
    return sampled
