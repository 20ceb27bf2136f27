"""A stored dataset as GraphBolt and PyG want it. Only the `*_view` modules import those."""
