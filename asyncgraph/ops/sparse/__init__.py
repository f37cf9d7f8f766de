"""Sparse and ragged tensors, each of which is passed as several dense ones.

Start with `_sparse` and `_ragged`, which define the two forms. `rearranging`, `arithmetic`,
`reductions`, `sets` and `serialization` have the ops on sparse tensors, `ragged` and
`ragged_variants` those on ragged ones, and `counts` has some of each.
"""
