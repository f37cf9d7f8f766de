"""Files and protobuf messages, to and from the graph in memory. No other layer sees protobuf.

- Bytes: `files`, `binary`, `messages`.
- Graphs: start with `graph_files`, then `graph_def`, `attrs` and `tensors`. `regions` and
  `region_weights` store fused nodes.
- Models: `stored_model`, `meta_graph`, `signatures`, `object_graph`, `checkpoint/`.
- Others: `example`, `run_metadata`, `serving_messages`, `serving_config`, `onnx`.
"""
