import numpy as np

from tests.ops.cases import case

# TensorFlow leaves the elements undefined, so only a stand-in without any can be compared.
CASES = [case("FakeParam", dtype="int32", shape=[None, 2], expect=np.zeros((0, 2), np.int32))]
