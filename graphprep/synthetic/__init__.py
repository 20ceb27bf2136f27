"""Seeded archives in the raw layout and shape of a recipe's dataset."""
