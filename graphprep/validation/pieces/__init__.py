"""Checks of subsets and parts, together called pieces. They share no code with what cuts them."""
