"""Turn raw graph datasets into compact, verified CSC arrays inside a memory budget."""
