"""Everything that is guessed about users' files: how they are written, and what is in them."""
