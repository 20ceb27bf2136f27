"""Readers of the file formats. Each gives rows as Arrow columns, and knows nothing of graphs."""
