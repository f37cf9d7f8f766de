"""What can be learned of a graph without running it.

- Dtypes and shapes: `static` has those that hold in every run, and `guards` finds the rest while
  running. `inference`, with `stores`, also trusts declarations, and `properties` shows its results.
  `evaluation` works out values on the way.
- Costs: `peak_memory` and `engine_savings`.
- Control flow: `frames`, `control_structure`, `endless_loops` and `dequeue_dependencies`.
- A whole graph: its `interface`, its `unsupported` ops, and the proof of its `batch_axis`.
"""
