"""TensorFlow Serving's REST protocol.

Start with `routes`. `http_request` reads a body and enforces the timeout, and `asgi` sends the
answer. `bodies` has the protocol's JSON, built on `json_values` (tensors) and `large_json`.
"""
