import numpy as np

from asyncgraph.errors import InvalidArgumentError as Invalid
from tests.ops.cases import case, sample

BYTES = [bytes(range(1, 17)), bytes(range(40, 56))]
TWO_INTS = b'\x08\x03\x12\x04\x12\x02\x08\x02"\x08\x01\0\0\0\x02\0\0\0'
REQUIRED = np.float32([])

CASES = [
    case("EncodeBase64", [b"\xfb\xff", b""], expect=["-_8", ""]),
    case("EncodeBase64", "a", pad=True, expect="YQ=="),
    case("DecodeBase64", ["-_8", "YQ==", "YQ", ""], expect=[b"\xfb\xff", "a", "a", ""]),
    *(case("DecodeBase64", text, expect=Invalid) for text in ("+/8=", "Y", "YQ=", "Y=Q=")),
    case("DecodeRaw", b"\1\0\0\1", out_type="int16", expect=[1, 256]),
    *(
        case("DecodeRaw", BYTES, out_type=dtype, little_endian=False)
        for dtype in ("uint8", "int64", "float16", "bfloat16", "complex64")
    ),
    case("DecodeRaw", [b"\0\1"], out_type="bool"),
    case("DecodeRaw", ["", ""], out_type="float32"),
    case("DecodeRaw", np.array([], object), out_type="int32"),
    case("DecodeRaw", ["a", "bc"], out_type="uint8", expect=Invalid),
    case("DecodeRaw", "abc", out_type="int16", expect=Invalid),
    case("DecodePaddedRaw", ["a", "bcd"], 2, out_type="uint8", expect=[[97, 0], [98, 99]]),
    case("DecodePaddedRaw", ["abcd", "abcdefghij"], 8, out_type="int32", little_endian=False),
    case("DecodePaddedRaw", "a", 3, out_type="int16", expect=Invalid),
    case("DecodePaddedRaw", "a", 0, out_type="uint8", expect=Invalid),
    case("SerializeTensor", [1, 2], expect=TWO_INTS),
    case("SerializeTensor", ["a" * 200, ""]),
    case("SerializeTensor", 1.5),
    case("SerializeTensor", sample((2, 0), "bool")),
    case("ParseTensor", TWO_INTS, out_type="int32", expect=[1, 2]),
    case("ParseTensor", b"\x08\x07\x12\x00\x42\x01a", out_type="string", expect="a"),
    case("ParseTensor", TWO_INTS, out_type="float32", expect=Invalid),
    case("ParseTensor", TWO_INTS[:-1], out_type="int32", expect=Invalid),
    case(
        "DecodeCSV",
        ['1.5,"a,""b""",7', " 2,,"],
        [REQUIRED, ["?"], np.int64(-1)],
        expect=([1.5, 2.0], ['a,"b"', "?"], [7, -1]),
    ),
    case(
        "DecodeCSV",
        'a";NA',
        ["", np.float64(3)],
        field_delim=";",
        use_quote_delim=False,
        na_value="NA",
    ),
    case("DecodeCSV", [['0,1,2,3,"']], [0, 0], select_cols=[1, 3]),
    case("DecodeCSV", np.array([], object), [0.0]),
    *(
        case("DecodeCSV", [line], [REQUIRED, ""], expect=Invalid)
        for line in (",a", "1", "x,a", '1,"a')
    ),
    case("DecodeCSV", "1,2", [0, 0], select_cols=[1, 0], expect=Invalid),
]
