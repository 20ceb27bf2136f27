"""Subsets and partitions: plug-ins pick the nodes, and one machinery cuts out the datasets."""
