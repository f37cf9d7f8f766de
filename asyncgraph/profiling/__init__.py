"""Whatever runs a graph in order to learn about it."""
