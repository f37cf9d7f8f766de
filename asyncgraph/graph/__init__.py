"""The in-memory graph, and the protocols that ops and backends are written against.

- The graph: `node`, `attrs`, `function`, `graph`, and the walks of `traversal`.
- Ops: `signature` and `registry` say what an op is, `binding` checks a node against its op, and
  `propagation` carries `spec`s through a graph. `kinds` and `node_errors` describe single nodes.
- Building: `tensor`, `builder`, and the `blocks` (branches and loops) that a new node is put in.
- What ops and backends are given or give: `context`, `file_access`, `keys`, `backend`,
  `measurements`, and `batch_facts` with their `symbolic_sizes`.
"""
