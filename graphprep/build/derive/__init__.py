"""Features for a node type that has none: the mean of its neighbours', inside the budget.

A *target* gets a mean, and a *neighbour* has a row of features. Neighbours are read a *slab* at a
time, and targets are summed a *block* at a time. Every step keeps each target's edges in ascending
order of neighbour, so the sums depend on neither size.
"""
