"""Graphs that other libraries hold in memory. No module here imports those libraries."""
