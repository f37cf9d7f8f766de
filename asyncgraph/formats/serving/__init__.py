"""What a model server reads and writes.

`config` and `messages` are TensorFlow Serving's. `inference_messages` and `inference_tensors` are
the Open Inference Protocol's.
"""
