import numpy as np

from asyncgraph.errors import InvalidArgumentError as Invalid
from tests.ops.cases import case, sample


def text_of(size):
    return bytes((size * 31 + i * 97) % 256 for i in range(size))


WORDS = [b"Hello", b"\0\xff\0", b""]
# Every path through each hash: all short lengths, some long ones, and many strings of one length.
VARIED = [text_of(size) for size in (*range(70), 128, 129, 300, *[3, 8, 17] * 12)]
MANY = {"num_buckets": 2**63 - 1}
# TensorFlow's fingerprints of `text_of(size)`, at both ends of each range that has its own formula.
FINGERPRINTS = {
    0: 0x9AE16A3B2F90404F,
    1: 0x1C5826C2E0ECAEE3,
    3: 0x961AB5DF35DDD26F,
    4: 0x94D79D638C588090,
    7: 0x59BD35CA324E6BC7,
    8: 0x2C57BE06E7C7D6B8,
    16: 0xC26154C4667B7613,
    17: 0xE8BA3267903D3170,
    32: 0xDC62917D90A1F9CB,
    33: 0x357CEE6FD660C83F,
    64: 0x27494B4B951512E2,
    65: 0xCA8F8137103D9AE3,
    128: 0x3D94FCFF518D3393,
    129: 0xF3632D9F0E031EC5,
    1000: 0x35383D8628A3A7EB,
}

INDICES = [np.int64([[0, 0], [0, 1], [2, 0]]), np.int64([[0, 0], [1, 0], [2, 0], [2, 1]])]
VALUES = [["a", "b", "c"], np.int64([1, 2, -3, 2**40])]
SHAPES = [np.int64([3, 2])] * 2
SPARSE = INDICES, VALUES, SHAPES
DENSE = [["x", "y"], ["z", "x"], ["", "w"]]
NO_SPARSE = [], [], []
PAIR = [[["a", "b"]], [["c"]]]
PAIR_INDICES = [[0, 0], [0, 1]]


def fingerprinted(sizes):
    expect = np.array([FINGERPRINTS[size] for size in sizes], "<u8")[:, None].view(np.uint8)
    return case("Fingerprint", list(map(text_of, sizes)), "farmhash64", expect=expect)


def crossed(*inputs, dtype="int64", num_buckets=0, **rest):
    types = {"out_type": dtype, "internal_type": "int64", "hashed_output": dtype == "int64"}
    return case(
        "SparseCross", *inputs, num_buckets=num_buckets, hash_key=0xDECAFCAFFE, **types, **rest
    )


def hashed(*inputs, num_buckets=1000, strong=False, salt=(1, -2), **rest):
    return case("SparseCrossHashed", *inputs, np.int64(num_buckets), strong, np.int64(salt), **rest)


def ragged(*inputs, order, dtype="string", splits="int32", **rest):
    types = {"out_values_type": dtype, "out_row_splits_type": splits}
    hashing = {"hashed_output": dtype == "int64", "num_buckets": 1000, "hash_key": -5}
    return case("RaggedCross", *inputs, input_order=order, **types, **hashing, **rest)


CASES = [
    case(
        "StringToHashBucketFast", WORDS, num_buckets=10**9, expect=[557526151, 513604778, 34397263]
    ),
    case("StringToHashBucketFast", VARIED, **MANY),
    case("StringToHashBucketFast", "a", num_buckets=1, expect=0),
    case("StringToHashBucketFast", np.array([[]], object), num_buckets=3),
    case("StringToHashBucketFast", "a", num_buckets=0, expect=Invalid),
    case("StringToHashBucket", WORDS, num_buckets=10**9, expect=[21971941, 241617039, 29283899]),
    case("StringToHashBucket", VARIED, **MANY),
    case(
        "StringToHashBucketStrong",
        WORDS,
        num_buckets=10**9,
        key=[1, 2],
        expect=[147365274, 276817004, 107117435],
    ),
    case("StringToHashBucketStrong", VARIED, **MANY, key=[-1, 2**62]),
    case("StringToHashBucketStrong", "a", num_buckets=3, key=[1], expect=Invalid),
    case("Fingerprint", ["Hello"], "farmhash64", expect=[[135, 32, 107, 50, 30, 124, 200, 213]]),
    # One at a time, as arrays, and as arrays in several batches with a few strings left over.
    *(fingerprinted([*FINGERPRINTS] * copies) for copies in (1, 20)),
    fingerprinted([0, 1, 3, 4, 7, 8, 16, 17] * 1100 + [64, 129]),
    case("StringToHashBucketFast", list(map(text_of, range(300))) * 16, **MANY),
    *(case("Fingerprint", sample((2, 3), t), "farmhash64") for t in ("string", "float16", "bool")),
    case("Fingerprint", np.zeros((0, 2)), "farmhash64"),
    case("Fingerprint", [1], "md5", expect=Invalid),
    case("Fingerprint", 1, "farmhash64", expect=Invalid),
    crossed(*NO_SPARSE, PAIR, dtype="string", expect=(PAIR_INDICES, ["a_X_c", "b_X_c"], [1, 2])),
    crossed(*NO_SPARSE, PAIR, num_buckets=1000, expect=(PAIR_INDICES, [566, 254], [1, 2])),
    crossed(*SPARSE, [DENSE], dtype="string"),
    crossed(*SPARSE, [DENSE, sample((3, 2), "int64")]),
    crossed([np.zeros((0, 2), np.int64)], [np.int64([])], SHAPES[:1], []),
    crossed(*SPARSE, [[["a"]]], expect=Invalid),
    case("SparseCrossV2", *NO_SPARSE, PAIR, "+", expect=(PAIR_INDICES, ["a+c", "b+c"], [1, 2])),
    case("SparseCrossV2", *SPARSE, [], ""),
    case("SparseCrossV2", INDICES[:1], [["a"]], SHAPES[:1], [], "", expect=Invalid),
    hashed(*NO_SPARSE, PAIR, strong=True, expect=(PAIR_INDICES, [988, 194], [1, 2])),
    hashed(*SPARSE, [DENSE, sample((3, 2), "int64")], num_buckets=0),
    hashed(*SPARSE, [DENSE], strong=True),
    hashed(*SPARSE, [], salt=[1], expect=Invalid),
    ragged(
        [["a", "b"]],
        [[0, 0, 2]],
        *NO_SPARSE,
        [[["c"], ["d"]]],
        order="DR",
        expect=(["d_X_a", "d_X_b"], [0, 0, 2]),
    ),
    ragged(
        [np.int64([4, 5, 6])],
        [np.int64([0, 2, 2, 3])],
        *SPARSE,
        [DENSE],
        order="SRDS",
        splits="int64",
    ),
    ragged([["p", "q"]], [[0, 1, 1, 2]], *SPARSE, [], order="RSS", dtype="int64"),
    ragged([["a"]], [[0, 1]], *NO_SPARSE, [DENSE], order="RD", expect=Invalid),
    ragged([["a"]], [[0, 1]], *NO_SPARSE, [], order="D", expect=Invalid),
]
