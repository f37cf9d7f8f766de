"""Ops on what a handle refers to: variables, tables, queues, checkpoints, tensor arrays and lists.

Start with `variables`, whose `Variable` is also behind `resource_variables` and `variable_parts`.
`tables` and `lookups` are the ops on `_tables`; `queues` and `queue_builders` those on
`_fifo`; and `tensor_lists` and `tensor_list_conversions` those on `_tensor_list`. `named_handles`
derives TensorFlow's older forms of some ops from the newer ones.
"""
