"""What can be learned of a graph without running it."""
