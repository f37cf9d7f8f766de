import numpy as np

from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import case

MAP, PERMUTE = "DataFormatDimMap", "DataFormatVecPermute"
VOLUMES = {"src_format": "NCDHW", "dst_format": "NDHWC"}

CASES = [
    case(MAP, [0, 1, 2, 3, -1], expect=[0, 2, 3, 1, 1]),
    case(MAP, np.int64([[-5, 1], [4, 2]]), **VOLUMES),
    case(MAP, 2, src_format="abcd", dst_format="dcba"),
    case(MAP, 2, dst_format="NHHC", expect=InvalidArgumentError),
    case(PERMUTE, [1, 2, 3, 4], expect=[1, 4, 2, 3]),
    case(PERMUTE, [1, 2], dst_format="NCWH", expect=[2, 1]),
    case(PERMUTE, np.arange(10).reshape(5, 2), **VOLUMES),
    case(PERMUTE, [1, 2, 3], expect=InvalidArgumentError),
]
