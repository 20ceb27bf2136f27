"""Neighbour blocks, passes of batches and random walks, identical on the CPU and on a GPU."""
