"""The out-of-core builder. It knows CSC and no input format."""
