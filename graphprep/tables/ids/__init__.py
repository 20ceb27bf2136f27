"""From the IDs in users' files to node numbers, inside the memory budget."""
