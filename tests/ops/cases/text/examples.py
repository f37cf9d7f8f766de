import numpy as np

from asyncgraph._protos.example_pb2 import Example, Feature, SequenceExample
from asyncgraph.errors import InvalidArgumentError as Invalid
from tests.ops.cases import case


def feature(values):
    """`None` has no kind, and an empty list is one of floats."""
    if values is None:
        return Feature()
    kind = {bytes: "bytes_list", int: "int64_list", float: "float_list"}[type((*values, 0.0)[0])]
    return Feature(**{kind: {"value": values}})


def _features(features):
    entries = [{"key": key.encode(), "value": feature(each)} for key, each in features.items()]
    return {"feature": entries}


def example(**features):
    return Example(features=_features(features)).SerializeToString()


def sequence(context, **lists):
    entries = [
        {"key": key.encode(), "value": {"feature": map(feature, steps)}}
        for key, steps in lists.items()
    ]
    record = SequenceExample(context=_features(context), feature_lists={"feature_list": entries})
    return record.SerializeToString()


NONE = np.array([], object)
REQUIRED = np.float32([])
RECORDS = [
    example(x=[1.0, 2.0], ids=[5, -6, 7, 8], word=[b"a\0"]),
    example(x=[3.0, 4.0], ids=None),
    example(x=[5.0, 6.0], ids=[9, 10], word=[b"\xff"], empty=[]),
]
SEQUENCES = [
    sequence(
        {"n": [1], "tags": [b"a", b"b"]}, xy=[[1.0, 2.0], [3.0, 4.0]], ids=[[1], None, [2, 3]]
    ),
    sequence({}, xy=[[5.0, 6.0]]),
]


def _keys(features):
    return np.array([key.encode() for key in features], object)


def _dense(features):
    return [default for _, default in features.values()], [s for s, _ in features.values()]


def parse(records, sparse={}, dense={}, names=NONE, **rest):  # noqa: B006
    """`sparse` has a dtype for each key, and `dense` a shape and a default."""
    defaults, shapes = _dense(dense)
    attrs = {"sparse_types": [*sparse.values()], "dense_shapes": shapes}
    return case("ParseExample", records, names, sparse, dense, defaults, **attrs, **rest)


def parse_v2(records, sparse={}, dense={}, ragged={}, splits="int64", **rest):  # noqa: B006
    defaults, shapes = _dense(dense)
    return case(
        "ParseExampleV2",
        *(records, NONE, _keys(sparse), _keys(dense), _keys(ragged), defaults),
        num_sparse=len(sparse),
        sparse_types=[*sparse.values()],
        ragged_value_types=[*ragged.values()],
        ragged_split_types=[splits] * len(ragged),
        dense_shapes=shapes,
        **rest,
    )


def parse_single(record, sparse={}, dense={}, **rest):  # noqa: B006
    defaults, shapes = _dense(dense)
    return case(
        "ParseSingleExample",
        *(record, defaults),
        num_sparse=len(sparse),
        sparse_keys=[*sparse],
        dense_keys=[*dense],
        sparse_types=[*sparse.values()],
        dense_shapes=shapes,
        **rest,
    )


def parse_sequence(op, records, *, optional=(), expect=None, **wanted):
    """`dense_lists` has a shape and a dtype for each key. The other forms are as for `parse`."""
    forms = ("sparse", "dense", "ragged", "sparse_lists", "dense_lists", "ragged_lists")
    sparse, dense, ragged, sparse_lists, dense_lists, ragged_lists = (
        wanted.get(form, {}) for form in forms
    )
    (defaults, shapes), (list_types, list_shapes) = _dense(dense), _dense(dense_lists)
    attrs = {
        "context_sparse_types": [*sparse.values()],
        "context_dense_shapes": shapes,
        "feature_list_sparse_types": [*sparse_lists.values()],
        "feature_list_dense_types": list_types,
        "feature_list_dense_shapes": list_shapes,
    }
    if op == "ParseSingleSequenceExample":
        inputs = (_keys(optional), sparse, dense, sparse_lists, dense_lists, defaults, "")
        return case(op, records, *inputs, **attrs, expect=expect)
    attrs |= {
        "Ncontext_sparse": len(sparse),
        "Nfeature_list_sparse": len(sparse_lists),
        "Nfeature_list_dense": len(dense_lists),
    }
    if op == "ParseSequenceExample":
        attrs |= {
            "Ncontext_dense": len(dense),
            "feature_list_dense_missing_assumed_empty": [*optional],
            "context_sparse_keys": [*sparse],
            "context_dense_keys": [*dense],
            "feature_list_sparse_keys": [*sparse_lists],
            "feature_list_dense_keys": [*dense_lists],
        }
        return case(op, records, NONE, defaults, **attrs, expect=expect)
    attrs |= {
        "context_ragged_value_types": [*ragged.values()],
        "context_ragged_split_types": ["int32"] * len(ragged),
        "feature_list_ragged_value_types": [*ragged_lists.values()],
        "feature_list_ragged_split_types": ["int64"] * len(ragged_lists),
    }
    keys = map(_keys, (sparse, dense, ragged, sparse_lists, dense_lists, ragged_lists))
    is_optional = np.array([key in optional for key in dense_lists], bool)
    return case(op, records, NONE, *keys, is_optional, defaults, **attrs, expect=expect)


X = {"x": ([2], REQUIRED)}
SPARSE = {"ids": "int64", "word": "string", "empty": "float32", "absent": "string"}
DENSE = {**X, "word": ([], "?"), "absent": ([1, 2], np.int64([[1, 2]]))}
PADDED = {"ids": ([None, 2], np.int64(-1)), "word": ([None], ""), "empty": ([None], 0.0)}
XY = {"xy": ([2], "float32")}
IN_SEQUENCES = {
    "sparse": {"tags": "string"},
    "dense": {"n": ([], np.int64(-1))},
    "sparse_lists": {"ids": "int64", "absent": "string"},
    "dense_lists": {**XY, "words": ([], "string")},
    "optional": ["words"],
}
RAGGED = {"ragged": {"more": "float32"}, "ragged_lists": {"steps": "int64"}}
WITH_RAGGED = sequence({"more": [1.0, 2.0]}, xy=[], steps=[[1, 2], None, [3]])
PADDED_XY = [[[1, 2], [3, 4]], [[5, 6], [0, 0]]]
V1, V2, SINGLE = "ParseSequenceExample", "ParseSequenceExampleV2", "ParseSingleSequenceExample"

CASES = [
    parse(
        RECORDS,
        {"word": "string"},
        X,
        expect=([[0, 0], [2, 0]], [b"a\0", b"\xff"], [3, 1], [[1, 2], [3, 4], [5, 6]]),
    ),
    parse(RECORDS, SPARSE),
    parse(RECORDS, dense=DENSE, names=["a", "b", "c"]),
    parse(RECORDS, dense=PADDED),
    parse(NONE, {"ids": "int64"}, {**X, "word": ([None], "")}),
    parse([example(x=[1.0]) + example(x=[2.0, 3.0])], dense=X, expect=[[2, 3]]),
    parse([b""], dense=X, expect=Invalid),
    parse(RECORDS, dense={"x": ([3], REQUIRED)}, expect=Invalid),
    parse(RECORDS, dense={"empty": ([1], [0.0])}, expect=Invalid),
    parse(RECORDS, dense={"x": ([2], [0.0])}, expect=Invalid),
    parse(RECORDS, dense={"ids": ([None, 3], np.int64(0))}, expect=Invalid),
    parse(RECORDS, {"x": "int64"}, expect=Invalid),
    parse([RECORDS[0][:-1]], dense=X, expect=Invalid),
    parse(RECORDS, dense=X, names=["a"], expect=Invalid),
    parse_v2(RECORDS, ragged={"ids": "int64"}, expect=([5, -6, 7, 8, 9, 10], [0, 4, 4, 6])),
    parse_v2(RECORDS, {"ids": "int64"}, DENSE, {"empty": "float32"}, splits="int32"),
    parse_v2(RECORDS[0], {"ids": "int64"}, DENSE, {"empty": "float32"}),
    parse_v2(RECORDS[0], dense=PADDED, ragged={"x": "float32"}),
    parse_v2([RECORDS], dense=X, expect=Invalid),
    parse_single(RECORDS[2], {"ids": "int64"}, X, expect=([[0], [1]], [9, 10], [2], [5, 6])),
    parse_single(RECORDS[1], SPARSE),
    parse_single(RECORDS[2], dense=X | PADDED),
    parse_single(b"", dense=X, expect=Invalid),
    parse_sequence(V1, SEQUENCES, dense_lists=XY, expect=(PADDED_XY, [2, 1])),
    parse_sequence(V1, SEQUENCES, **IN_SEQUENCES),
    parse_sequence(V1, [b""], dense_lists=XY, expect=Invalid),
    parse_sequence(
        V2, [WITH_RAGGED], **RAGGED, expect=([1, 2], [0, 2], [1, 2, 3], [0, 3], [0, 2, 2, 3])
    ),
    parse_sequence(V2, [*SEQUENCES, WITH_RAGGED], **IN_SEQUENCES, **RAGGED),
    parse_sequence(V2, SEQUENCES[0], **IN_SEQUENCES),
    parse_sequence(V2, NONE, **IN_SEQUENCES, **RAGGED),
    parse_sequence(V2, SEQUENCES, dense_lists={"xy": ([3], "float32")}, expect=Invalid),
    parse_sequence(V2, SEQUENCES, sparse_lists={"xy": "int64"}, expect=Invalid),
    parse_sequence(SINGLE, SEQUENCES[0], dense_lists=XY, expect=PADDED_XY[0]),
    parse_sequence(SINGLE, SEQUENCES[0], **IN_SEQUENCES),
    parse_sequence(SINGLE, b"", dense_lists=XY, expect=Invalid),
]
