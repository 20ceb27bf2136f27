"""The ways to choose each node's part. `assign.py` is the way in."""
