"""Checkpoints in TensorFlow's bundle format: `PREFIX.index`, and shards `PREFIX.data-I-of-N`.

Read `pieces` and `table` (the index's layout), then `reader` and `writer`.
"""
