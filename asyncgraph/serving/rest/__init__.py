"""The REST routes.

Start with `routes`. `tensorflow_routes` and `inference_routes` are the two protocols, each with its
`bodies`, which are built on `json_values` (tensors) and `large_json`. `http_request` reads a body
and enforces the timeout, and `asgi` sends the answer, or `events` a stream. `cors` is for browsers,
and `openapi` describes it all.
"""
