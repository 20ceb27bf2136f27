"""Stored format 1: the manifest, aligned arrays and the `Dataset` that maps them."""
