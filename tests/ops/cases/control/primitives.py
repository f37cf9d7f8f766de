from tests.ops.cases import case, sample

CASES = [
    *(
        case(op, value, expect=value)
        for op in ("Identity", "Snapshot", "StopGradient", "PreventGradient")
        for value in (sample((2, 3)), sample((), "int64"))
    ),
    *(case("ToBool", value, expect=True) for value in (True, -1, 0.5, b"a", [False], [[0, 0]])),
    *(case("ToBool", value, expect=False) for value in (False, 0, 0.0, b"", [])),
    case("Identity", b"a\0", expect=b"a\0"),
    case("IdentityN", [[1, 2], 3.5, b"c"], expect=([1, 2], 3.5, b"c")),
    case("PlaceholderWithDefault", [1, 2], shape=[2], expect=[1, 2]),
]
