"""The raw layouts of the Open Graph Benchmark."""
