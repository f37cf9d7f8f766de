"""The gRPC services.

`listening` starts the server, and `calls` does what every call needs. `tensorflow_api`, with
`methods`, is TensorFlow Serving's protocol, and `inference_api` the Open Inference Protocol.
"""
