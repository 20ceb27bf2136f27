"""Readers of users' files. They give rows as Arrow columns, as they are told, and never guess."""
