import numpy as np
from numpy import inf, nan

from asyncgraph.errors import InvalidArgumentError, UnimplementedError
from tests.ops.cases import case, sample

CASTS = [
    ("float32", "bfloat16"),
    ("bfloat16", "int64"),
    ("bfloat16", "float16"),
    ("float16", "complex128"),
    ("complex64", "bfloat16"),
    ("uint64", "float64"),
    ("bool", "bfloat16"),
    ("float64", "float64"),
]

CASES = [
    *(case("Cast", sample((2, 3), source), DstT=target) for source, target in CASTS),
    case("Cast", sample((), "bfloat16"), DstT="float32"),
    case("Cast", [1.9, -1.9], DstT="int32", expect=[1, -1]),
    case("Cast", [257, -1], DstT="uint8", expect=[1, 255]),
    case("Cast", -1, DstT="uint8", expect=255),
    case("Cast", [0, 0.1, nan], DstT="bool", expect=[False, True, True]),
    case("Cast", np.complex64([1j, 2 + 1j]), DstT="bool", expect=[False, True]),
    case("Cast", b"a", DstT="string", expect=b"a"),
    case("Cast", b"1", DstT="int32", expect=UnimplementedError),
    case("Cast", 1, DstT="string", expect=UnimplementedError),
    # Just under the first value that overflows, where rounding and truncating differ plainly.
    case("Cast", [65535, nan], DstT="float16", expect=[inf, nan]),
    case("Cast", [65535, nan], DstT="float16", Truncate=True, expect=[65504, nan]),
    case("Cast", 3.4e38, DstT="bfloat16", Truncate=True, expect=255 * 2.0**120),
    case("Cast", np.float64(3.4e38), DstT="bfloat16", Truncate=True, expect=inf),
    case(
        "Cast", np.uint32([0x7F800001]).view("float32"), DstT="float16", Truncate=True, expect=[nan]
    ),
    case("Cast", sample((2, 3), "complex128"), DstT="complex64", Truncate=True),
    case("Cast", [1.9], DstT="int32", Truncate=True, expect=[1]),
    case("Bitcast", 1.0, type="int32", expect=0x3F800000),
    case("Bitcast", 0x04030201, type="uint8", expect=[1, 2, 3, 4]),
    case("Bitcast", np.uint8([1, 2]), type="uint16", expect=0x0201),
    case("Bitcast", sample((3, 2)), type="complex64"),
    case("Bitcast", sample((2, 3), "bfloat16"), type="int16"),
    case("Bitcast", sample((0, 3), "int64"), type="int16"),
    case("Bitcast", sample((2, 4)), type="float64", expect=InvalidArgumentError),
    case("Bitcast", 1.0, type="float64", expect=InvalidArgumentError),
]
