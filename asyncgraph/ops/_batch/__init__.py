"""Batch rules that several families share, and their pieces. See `graph/batch_facts.py`.

Start with `axes`, which serves most ops. `sizes` is for arithmetic on shapes, `positions` for the
indices of sparse tensors, and `items` for tensor lists and tensor arrays.
"""
