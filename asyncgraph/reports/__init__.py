"""The results of measuring a run, and the forms in which people and tools read them."""
