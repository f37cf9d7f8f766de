import numpy as np

from asyncgraph.errors import InvalidArgumentError as Invalid
from asyncgraph.errors import OutOfRangeError
from tests.ops.cases import case, sample

NONE = np.array([], object)
SQUARE = [["a", "b"], ["c", "d"]]
ODD = [b"a\0", b"\xff\x80 \xc3", "É é".encode(), b""]


def n_grams(tokens, splits, widths, pad_width=0, preserve=False, **rest):
    return case(
        "StringNGrams",
        tokens,
        splits,
        separator="|",
        ngram_widths=widths,
        left_pad="<",
        right_pad=">",
        pad_width=pad_width,
        preserve_short_sequences=preserve,
        **rest,
    )


CASES = [
    case("StringJoin", [["a", "b"], "-", ["c", "d"]], separator=" ", expect=["a - c", "b - d"]),
    case("StringJoin", ["a", b"\0"], expect=b"a\0"),
    case("StringJoin", [NONE, "a"]),
    case("StringJoin", [["a", "b"], ["c"]], expect=Invalid),
    case("ReduceJoin", SQUARE, 0, separator=".", expect=["a.c", "b.d"]),
    case("ReduceJoin", SQUARE, [0, 1], expect="acbd"),
    case("ReduceJoin", sample((2, 3, 2), "string"), [-1, 0], keep_dims=True),
    case("ReduceJoin", SQUARE, np.int32([])),
    case("ReduceJoin", NONE.reshape(2, 0), 1, expect=["", ""]),
    case("ReduceJoin", SQUARE, [1, -1], expect=Invalid),
    case("ReduceJoin", SQUARE, 2, expect=OutOfRangeError),
    case(
        "UnsortedSegmentJoin", ["a", "b", "c"], [2, 0, 2], 3, separator=":", expect=["b", "", "a:c"]
    ),
    case("UnsortedSegmentJoin", sample((2, 2, 3), "string"), np.int64([[1, 0], [1, 1]]), 2),
    case("UnsortedSegmentJoin", ["a"], [1], 1, expect=Invalid),
    case("UnsortedSegmentJoin", ["a"], [0, 0], 1, expect=Invalid),
    case(
        "StringSplit",
        ["a b,,c", "", "d"],
        " ,",
        expect=([[0, 0], [0, 1], [0, 2], [2, 0]], ["a", "b", "c", "d"], [3, 3]),
    ),
    case("StringSplit", [",a, b,", "", ","], " ,", skip_empty=False),
    case("StringSplit", ODD, ""),
    case("StringSplit", NONE, " "),
    case("StringSplit", SQUARE, " ", expect=Invalid),
    case(
        "StringSplitV2",
        ["a<>b<>", ""],
        "<>",
        expect=([[0, 0], [0, 1], [0, 2], [1, 0]], ["a", "b", "", ""], [2, 3]),
    ),
    *(case("StringSplitV2", [" a \t b c ", "", "d ", " "], "", maxsplit=n) for n in (-1, 0, 1, 2)),
    case("StringSplitV2", ["a,b,c"], ",", maxsplit=1),
    case("StringSplitV2", ["a"], ["a", "b"], expect=Invalid),
    case("StringLength", ["é", b"a\0"], expect=[2, 2]),
    case("StringLength", ODD, unit="UTF8_CHAR", expect=[2, 3, 3, 0]),
    case("StringLength", "abc"),
    case("StringLower", ["AÉ"], expect=["aÉ"]),
    case("StringLower", [*ODD[1:], "ΟΔΟΣ İ".encode()], encoding="utf-8"),
    case("StringLower", "A", encoding="latin-1", expect=Invalid),
    case("StringUpper", "aé", expect="Aé"),
    case("StringUpper", [*ODD[1:], "straße".encode()], encoding="utf-8"),
    case("StringStrip", [" \t\n\v\f\ra b\n", "\xa0a\x1c"], expect=["a b", "\xa0a\x1c"]),
    case("StringStrip", NONE),
    case("Substr", ["hello", "é"], 1, 3, expect=["ell", b"\xa9"]),
    case("Substr", "héllo", [1, -4, 5], [2, 9, 1], unit="UTF8_CHAR", expect=["él", "éllo", ""]),
    case("Substr", [["abc"], ["defg"]], np.int64([0, -2]), np.int64([-1, 1])),
    case("Substr", "abc", 4, 1, expect=Invalid),
    case("Substr", "é", -2, 1, unit="UTF8_CHAR", expect=Invalid),
    case("Substr", ["a", "b"], [0, 0], [1], expect=Invalid),
    n_grams(["a", "b", "c", "d"], [0, 3, 4], [2], expect=(["a|b", "b|c"], [0, 2, 2])),
    n_grams(["a", "b", "c"], np.int64([0, 2, 2, 3]), [1, 3], pad_width=-1),
    n_grams(["a", "b", "c"], [0, 2, 2, 3], [5], pad_width=1, preserve=True),
    n_grams(NONE, [0, 0], [2], pad_width=1),
    n_grams(["a"], [0, 2], [1], expect=Invalid),
    n_grams(["a"], [0, 1], [0], expect=Invalid),
    case("RegexFullMatch", ["ab", "abc", "é"], r"a.|\pL", expect=[True, False, True]),
    case("RegexFullMatch", ODD, r"\C*\0"),
    case("RegexFullMatch", "a", "(?=a)", expect=Invalid),
    case("StaticRegexFullMatch", "s3://a", pattern="^s3://.*", expect=True),
    case("StaticRegexFullMatch", "a" * 50, pattern="(a+)+b", expect=False),
    case("StaticRegexFullMatch", NONE, pattern="(", expect=Invalid),
    case("RegexReplace", ["ab ab", "c"], "(a)(x)?(b)", r"\3\2\1\\", expect=["ba\\ ba\\", "c"]),
    case("RegexReplace", ["baacé", "", "a"], "a*", "-", expect=["-b-c-é-", "-", "-"]),
    case("RegexReplace", "aa", "a", r"<\0>", replace_global=False, expect="<a>a"),
    case("RegexReplace", ["aa"], "a", r"\1"),
    case("RegexReplace", ["aa"], "a", r"b\qc"),
    case("RegexReplace", "a", ["a"], "", expect=Invalid),
    case("StaticRegexReplace", ["a, b!"], pattern="[[:punct:]]", rewrite="", expect=["a b"]),
    case("StaticRegexReplace", [*ODD, b"aa a"], pattern=r"^a|\b", rewrite="_"),
    case("StringJoin", [], separator="-", expect=b""),
    case(
        "StringNGrams",
        NONE,
        [-1, 0],
        separator=" ",
        ngram_widths=[2],
        left_pad="",
        right_pad="",
        pad_width=0,
        preserve_short_sequences=False,
        expect=Invalid,
    ),
]
