"""Checks of a stored dataset. None of them uses the builder."""
