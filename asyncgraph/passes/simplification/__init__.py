"""Passes that remove work from a valid graph, one to a module. `passes.pipeline` gives their order.

Start with `identities`, the smallest, then `common_subexpressions`, `constant_folding` and
`shape_folding`. The others are for loops (`loop_invariants`, `inner_constants`, `recurrence/`) or
for the layers of a network. Each takes `keep`, the names of the nodes that must stay as they are.
"""
