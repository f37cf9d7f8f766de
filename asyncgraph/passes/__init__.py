"""Graph rewrites. Each takes a graph and gives a new one, leaving its input as it was."""
