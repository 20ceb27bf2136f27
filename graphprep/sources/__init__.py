"""Readers of raw formats. They describe a graph and yield bounded chunks; none knows CSC."""
