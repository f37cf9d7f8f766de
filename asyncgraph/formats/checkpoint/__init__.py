"""Checkpoints in TensorFlow's bundle format: `PREFIX.index`, and shards `PREFIX.data-I-of-N`."""
