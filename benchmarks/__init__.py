"""Benchmarks beside TensorFlow, for `make bench`. See `docs/reference/performance.md`."""
