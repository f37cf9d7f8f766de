"""Tables as people and spreadsheets save them."""

import numpy as np
import pytest

from asyncgraph import TensorSpec, dtypes, errors
from asyncgraph.cli.csv_tables import read_table

INPUTS = {
    "age": TensorSpec(dtypes.int64, (None, 1)),
    "town": TensorSpec(dtypes.string),
    "h": TensorSpec(dtypes.float32),
}
MATRIX = [[1.5, -2], [1234, 0.25]]


def read(text, shape=None, dtype="float32"):
    data = text if isinstance(text, bytes) else text.encode()
    value = read_table(data, INPUTS, lambda: TensorSpec(dtypes.as_dtype(dtype), shape))
    return (
        {key: it.tolist() for key, it in value.items()}
        if isinstance(value, dict)
        else value.tolist()
    )


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2\n1234,0.25",
        "\ufeff1.5,-2\r\n1234,0.25\r\n",
        "1.5,-2\r1234,.25\r",
        "a,b\n\n 1.5, \N{MINUS SIGN}2\n,\n1.234E+03,0.25\n\n",
        "1,5;-2\n1234;0,25",
        "a;b;\n1.5;-2;\n;;\n1234;0.25;\n",
        '"1,5",-2\n1234,"0,25"',
        "sep=|\r\n1,5|-2\r\n1234|0,25",
        "a\tb\r\n1,5\t-2\r\n1234\t0,25\r\n".encode("utf-16"),
    ],
)
@pytest.mark.parametrize("shape", [None, (None, 2)])
def test_every_spelling_gives_the_same_matrix(text, shape):
    assert read(text, shape) == MATRIX


@pytest.mark.parametrize(
    ("text", "shape", "expected"),
    [
        ("1,5\n2,25", (None, 1), [[1.5], [2.25]]),
        ("1,5\n2,25", (None, 2), [[1, 5], [2, 25]]),
        ("size\n1,5\n2", None, [[1.5], [2]]),
        ("sep=;\n1,5\n2,25", (None,), [1.5, 2.25]),
        ("sep=,\n0,1\n2,3", None, [[0, 1], [2, 3]]),
        ("1,2,3", (None,), [1, 2, 3]),
        ("1\n2", (2,), [1, 2]),
        ("7,5", (), 7.5),
        ("1,2,3,4", (None, 2, 2), [[[1, 2], [3, 4]]]),
        ("1,234;5\n", None, [[1.234, 5]]),
        ("\N{MINUS SIGN}5,\N{MINUS SIGN}1\n2,3", (None, 2), [[-5, -1], [2, 3]]),
        ("TRUE,false", None, [[True, False]]),
        (f"{2**62 + 1}\n", None, [[2**62 + 1]]),
    ],
)
def test_the_declared_shape_or_a_first_line_settles_the_rest(text, shape, expected):
    assert read(text, shape) == expected


def test_a_header_of_inputs_feeds_each_its_column():
    assert read('age;town\n3;"Gent; BE"\n4;007') == {"age": [[3], [4]], "town": ["Gent; BE", "007"]}
    assert read("town\na;b\nc, d\n") == {"town": ["a;b", "c, d"]}
    assert read("town,age\na;b\tc,3") == {"town": ["a;b\tc"], "age": [[3]]}
    assert read("town;age\na\tb;3") == {"town": ["a\tb"], "age": [[3]]}
    assert read('age, town\n3, "a, b"\n4, c') == {"age": [[3], [4]], "town": ["a, b", "c"]}
    assert read("h\n1,5\n") == {"h": [1.5]}
    assert np.isnan(read("h\nNaN\n")["h"][0])


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "is empty"),
        ("a,b\n", "no row after its header"),
        ("1,5\n2,25", "decimal points or separators"),
        ("0,1,2\n5,6,7", "line 1 may be a header of column numbers"),
        (",a\n0,1.5", "is it an index"),
        ("age,b\n1,2", r"names inputs, but also \['b'\]"),
        ("Age,town\n1,x", "did you mean 'age'"),
        ("age,age\n1,2", "names an input twice"),
        ('"1,234",5.5', "line 1 has '1,234', which may be"),
        ("1.234;5", "line 1 has '1.234', which may be"),
        ("1.234,5;6", "'1.234,5', not a number"),
        ("1.5,2\n\n3", "line 3 has 1 values, not 2"),
        ("1.5,2\n,3", "line 2 has '', not a number"),
        ("1.5,x\n1,2", "line 1 has 'x', not a number"),
        ('h\n1\n""\n3', "line 3 has '', not a number"),
        *(
            (f"{first};{first}\n1;2", "line 1 has .*, not a number")
            for first in (
                "1,234.5",
                "1 234",
                "1'234",
                "5%",
                "$5",
                "(5)",
                "NA",
                "#N/A",
                "#REF!",
                "-",
            )
        ),
        ("1_000;2", "not a number"),
        ("A title\na;b\n1;2", "line 2 has 2 values, not 1"),
        ('1.5,"2\n', "unexpected end"),
        ("é\n1".encode("latin-1"), "not UTF-8"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(text, complaint):
    with pytest.raises(errors.InvalidArgumentError, match=complaint):
        read(text)


def test_text_needs_its_header():
    with pytest.raises(errors.InvalidArgumentError, match="text needs a first row"):
        read("words\nhello", dtype="string")


def test_a_quoted_empty_string_is_a_row():
    assert read('town\ngood\n""\n\nbad\n') == {"town": ["good", "", "bad"]}


def test_a_long_integer_with_a_point_stays_exact():
    assert read("age\n9007199254740993.0") == {"age": [[9007199254740993]]}
    with pytest.raises(errors.InvalidArgumentError, match="not a whole number"):
        read("age\n9007199254740993.5")
