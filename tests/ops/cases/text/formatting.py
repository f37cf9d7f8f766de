import numpy as np

from asyncgraph.errors import InvalidArgumentError as Invalid
from tests.ops.cases import case, sample

SPECIAL = np.float32([np.nan, np.inf, -np.inf, -0.0, 1e20, 1 / 3])

CASES = [
    case("AsString", [1.5, -2.0], expect=["1.500000", "-2.000000"]),
    case("AsString", -7, width=4, fill="0", expect="-007"),
    case("AsString", [True, False], expect=["true", "false"]),
    *(case("AsString", sample((2, 1), t)) for t in ("int8", "uint64", "float16", "bfloat16")),
    case("AsString", sample((2,), "complex64"), precision=2, scientific=True),
    *(case("AsString", SPECIAL, shortest=True, width=8, fill=fill) for fill in "0+-#"),
    case("AsString", ["a", "bcde"], width=3),
    case("AsString", 1, precision=2, expect=Invalid),
    case("AsString", 1.0, scientific=True, shortest=True, expect=Invalid),
    case("AsString", 1.0, fill="n", expect=Invalid),
    case("StringToNumber", [" 1.5 ", "-2e3", "0x10", ".5"], expect=[1.5, -2000, 16, 0.5]),
    case("StringToNumber", ["nan", "-inf", "1e400", "1e-400"], out_type="float64"),
    case("StringToNumber", "-2147483648", out_type="int32", expect=-(2**31)),
    case("StringToNumber", [["18446744073709551615", " 007"]], out_type="uint64"),
    case("StringToNumber", "2147483648", out_type="int32", expect=Invalid),
    case("StringToNumber", "1.0", out_type="int64", expect=Invalid),
    *(case("StringToNumber", text, expect=Invalid) for text in ("", "1_0", "1 2")),
    case("StringFormat", [np.arange(8), "a"], template="%s, %s", expect='[0 1 2 ... 5 6 7], "a"'),
    case("StringFormat", [sample((3, 1, 4), "int32")], summarize=1),
    case("StringFormat", [SPECIAL, np.float64(0.1), [True]], template="{}{}{}", placeholder="{}"),
    case("StringFormat", [sample((7,), "float16"), sample((2,), "bfloat16")], template="%s%s"),
    case("StringFormat", [[b'a"\n\0', "é"], np.zeros((2, 0))], template="%s %s", summarize=-1),
    case("StringFormat", [sample((2,), "complex64")]),
    case("StringFormat", [1, 2], expect=Invalid),
]
