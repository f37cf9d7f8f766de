"""Batch rules that several families share, and their pieces. See `graph/batch_facts.py`."""
