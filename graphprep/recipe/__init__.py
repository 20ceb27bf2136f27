"""Recipes: where a dataset is, how it is laid out, and what its task is."""
