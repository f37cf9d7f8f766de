"""Filling in a run's `RunMetadata`.

Start with `recorder`. It times each node with a `node_timer`, counts live bytes with a
`memory_tracker`, and adds the totals to a `cost_graph` that is made once for each plan.
"""
