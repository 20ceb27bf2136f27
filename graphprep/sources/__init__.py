"""Graphs as they come. A source describes one and yields bounded chunks of it."""
