"""Running a graph in order to learn about it.

A `work_item` is a graph with all that it takes to run it, and `synthetic_inputs` generates feeds
for it. `single_machine` measures one, by way of `loaded_item`, and `typical_run` takes the medians
of several runs. `dry_run` runs a graph once to see its values or shapes.
"""
