"""Tables as people and spreadsheets save them."""

import numpy as np
import pytest

from asyncgraph import TensorSpec, dtypes, errors
from asyncgraph.cli.csv_tables import read_table
from asyncgraph.formats.files import decode_text
from asyncgraph.values import to_value

INPUTS = {
    "age": TensorSpec(dtypes.int64, (None, 1)),
    "town": TensorSpec(dtypes.string),
    "h": TensorSpec(dtypes.float32),
}
MATRIX = [[1.5, -2], [1234, 0.25]]


def read(text, shape=None, dtype="float32", tell=lambda note: None):
    data = text if isinstance(text, bytes) else text.encode()
    wanted = TensorSpec(dtypes.as_dtype(dtype), shape)
    value = read_table(decode_text(data), INPUTS, lambda: wanted, tell)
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
        "été,größe\n1.5,-2\n1234,0.25".encode("cp1252"),
        "A title\na;b\n1,5;-2\n1234;0,25",
        "2024 results,\nby Ada,\n,\na,b\n1.5,-2\n1234,0.25",
        "Sales, first quarter\n\na,b\n1.5,-2\n1234,0.25",
        "A title;\n1,5;-2\n1234;0,25",
        "Sales; north\n\na,b\n1.5,-2\n1234,0.25",
        "Sales\tnorth\na;b\n1,5;-2\n1234;0,25",
        "I1,I2\n1.5,-2\n1234,0.25",
        "Sensor 1,Sensor 2\n1.5,-2\n1234,0.25",
        "Q1\n\na,b\n1.5,-2\n1234,0.25",
    ],
)
@pytest.mark.parametrize("shape", [None, (None, 2)])
def test_every_spelling_gives_the_same_matrix(text, shape):
    assert read(text, shape) == MATRIX


@pytest.mark.parametrize(
    ("text", "shape", "expected"),
    [
        ("1,5\n2,25", (None, 1), [[1.5], [2.25]]),
        ("Sales; north\n\na,b\n1,2\n3,4", None, [[1, 2], [3, 4]]),
        ("1,5\n2,25", (None, 2), [[1, 5], [2, 25]]),
        ("size\n1,5\n2", None, [[1.5], [2]]),
        ("sep=;\n1,5\n2,25", (None,), [1.5, 2.25]),
        ("sep=,\n0,1\n2,3", None, [[0, 1], [2, 3]]),
        ("PM2.5\n1\n2", (None,), [1, 2]),
        ("Sales 2024\n1,2", (None, 2), [[1, 2]]),
        ("1,2,3", (None,), [1, 2, 3]),
        ("# From Ada\n# Monday\n1,5\n2,25", (None, 2), [[1, 5], [2, 25]]),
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
        ("agee,town\n1,x", "did you mean 'age'"),
        ("age,AGE\n1,2", "names an input twice"),
        *(
            (f"{first}\n1.5\n2.5", f"line 1 has '{first}', which may be a mistyped number")
            for first in ("O.5", "l2", "O", "-l.5", "x.5", "about 1.5", "USD 5")
        ),
        ("about 1.5,\n1,", "line 1 has 'about 1.5', which may be a mistyped number"),
        ("share\n5%\n\nTotal\n11", "line 2 has '5%', not a number"),
        ("O.5;O,7\n1;2", "may be a mistyped number"),
        ("missing\n1", "line 1 has 'missing', not a number"),
        ("<NA>\n1", "line 1 has '<NA>', not a number"),
        ("size\nbig\n1", "line 2 has 'big', which may be a header or a value"),
        ("size\r\r\nbig\r\r\n1", "may be a header or a value"),
        ("Gent\ntown\nParis", "line 2 has 'town', which may be a header or a value"),
        ("Gent,3\ntown,age\nParis,4", "may be a header or a value"),
        ("1.5\n\nh\n2.5", "line 3 has 'h', not a number"),
        ("a,b\n7,1.5,2", "line 2 has 3 values, not 2"),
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
                "#DIV/0!",
                "\\N",
                "½",
                "-",
            )
        ),
        ("1_000;2", "not a number"),
        ('1.5,"2\n', "unexpected end"),
        ("town\né".encode("latin-1"), "line 2 is not UTF-8"),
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
    with pytest.raises(errors.InvalidArgumentError, match=r"993\.5 does not fit in int64"):
        to_value(read("age\n9007199254740993.5")["age"], dtypes.int64)


@pytest.mark.parametrize(
    "text",
    [
        "AGE,Town\n3, a",
        "People; by town\nage,town\n3, a",
        "Q1\n\nage,town\n3, a",
        "Report\n2024-01-01\n\nage,town\n3, a",
        "2024-01-01\n\nage,town\n3, a",
        "Age;\n;\nage;town\n3; a",
        "Exported on 2024-01-02, by Ada\n\nage,town\n3, a",
    ],
)
def test_a_header_may_have_any_letter_case_and_a_title(text):
    assert read(text) == {"age": [[3]], "town": [" a"]}


def test_other_columns_are_left_out_only_where_no_input_could_want_them():
    def read_for(**shapes):
        inputs = {name: TensorSpec(dtypes.float32, shape) for name, shape in shapes.items()}
        return read_table("remarks,x\nnew,1.5", inputs, lambda: inputs["x"], notes.append)

    notes = []
    assert {key: it.tolist() for key, it in read_for(x=(None,)).items()} == {"x": [1.5]}
    assert notes == ["columns that name no input: remarks"]
    for shapes in ({"x": None}, {"x": (None, 2)}, {"x": (None,), "marks": (None,)}):
        with pytest.raises(errors.InvalidArgumentError, match=r"but also \['remarks'\]"):
            read_for(**shapes)


def test_a_lone_column_may_have_a_title():
    assert read("Heights, in metres\n\nH\n1,5") == read("Heights\nh\n1,5") == {"h": [1.5]}
    assert read("Places\n\ntown\na, b") == {"town": ["a, b"]}
    assert read("Heights\n\nsize\n1,5") == [[1.5]]
    assert read('Heights\n""\nh\n1.5') == {"h": [1.5]}
    assert read("town,\nGent,") == {"town": ["Gent"]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("age,h\n1,2\n\n", []),
        ("1.5,2", ["columns taken by position: 2, unnamed"]),
        (
            "A title\na,b\n1,2\n,\n3,4",
            [
                "skipped as a title or as empty: line 1, 4",
                "columns taken by position: a, b (line 2)",
            ],
        ),
    ],
)
def test_what_was_skipped_or_taken_by_position_is_told(text, expected):
    notes = []
    read(text, tell=notes.append)
    assert notes == expected
