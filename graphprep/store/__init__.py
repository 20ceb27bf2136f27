"""The stored format, and every way of reading it."""
