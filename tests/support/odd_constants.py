"""Constants that TensorFlow loads although their values do not fit their shapes."""


def const(tensor, dtype="DT_FLOAT", shape=(), name="c"):
    dims = " ".join(f"dim {{ size: {size} }}" for size in shape)
    return f"""node {{ name: "{name}" op: "Const" attr {{ key: "dtype" value {{ type: {dtype} }} }}
      attr {{ key: "value" value {{
        tensor {{ dtype: {dtype} tensor_shape {{ {dims} }} {tensor} }} }} }} }}
    """


READABLE = [
    (const('string_val: ""', "DT_STRING", [0]), []),
    (const('tensor_content: "abc"', shape=[0]), []),
    (const("", shape=[0, 2**40]), []),
    (const("float_val: [1, 2, 3]", shape=[2]), [1, 2]),
    (const("int_val: [1, 2]", "DT_INT32"), 1),
    (const('string_val: ["a", "b"]', "DT_STRING", [1]), [b"a"]),
    (const("scomplex_val: [1, 2, 3]", "DT_COMPLEX64", [2]), [1 + 2j, 1 + 2j]),
    (const("float_val: 1").replace("tensor_shape {", "tensor_shape { unknown_rank: true"), 1),
]
# With what a run that needs one says.
MALFORMED = [
    (const('tensor_content: "abc"', shape=[1]), "3 bytes"),
    (const('tensor_content: "abcdefgh"', shape=[1]), "8 bytes"),
    (const(r'tensor_content: "\005a"', "DT_STRING", [1]), "lengths"),
    (const("", shape=[1] * 70), "shape"),
    (const("", shape=[0, 2**62]), "shape"),
]
