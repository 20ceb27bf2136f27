"""Recipes drafted from files: in memory for `convert FILE`, and as text for `init`."""
