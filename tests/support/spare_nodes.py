"""Functions with nodes that no result needs, and what TensorFlow does with those."""

from benchmarks.graph_text import const, function, node

INT, BOOL = "type: DT_INT32", "type: DT_BOOL"
ONE, TWO = "list { type: DT_INT32 }", "list { type: DT_INT32 type: DT_INT32 }"
LOWERED = {"_lower_using_switch_merge": "b: true"}
FAILS = "fails"


def func(name):
    return f'func {{ name: "{name}" }}'


def call(name, callee, *inputs, op="StatefulPartitionedCall", results=ONE):
    return node(name, op, *inputs, f=func(callee), Tin=(ONE, TWO)[len(inputs) - 1], Tout=results)


def stateful(name, arguments, results, *nodes, effects=()):
    listed = "".join(f'control_output: "{each}" ' for each in effects)
    text = function(name, arguments, results, *nodes)
    text = text.replace("signature { ", f"signature {{ is_stateful: true {listed}", 1)
    returns = "".join(f'control_ret {{ key: "{each}" value: "{each}" }} ' for each in effects)
    return f"{text[:-1]}{returns}}}"


HANDLE = node("h", "VarHandleOp", dtype=INT, shape="shape {}", shared_name='s: "count"')
COUNT = (
    HANDLE,
    const("one", 1),
    node("u", "AssignAddVariableOp", "h:resource:0", "one:output:0", dtype=INT),
)
# asyncgraph lacks this op, and TensorFlow's fails for a scalar.
BROKEN = (
    node("real", "Cast", "a", SrcT=INT, DstT="type: DT_FLOAT"),
    node("root", "MatrixSquareRoot", "real:y:0", T="type: DT_FLOAT"),
    node("bad", "Cast", "root:output:0", SrcT="type: DT_FLOAT", DstT=INT),
)
LIBRARY = [
    function("same", ["a"], {"o": "a"}),
    function("first", ["a", "b"], {"o": "a"}),
    function(
        "small",
        ["a"],
        {"o": "less:z:0"},
        const("limit", 2),
        node("less", "Less", "a", "limit:output:0", T=INT),
        result_type="DT_BOOL",
    ),
    stateful("count", ["a"], {"o": "a"}, *COUNT, effects=["u"]),
    stateful(
        "count_late", ["a"], {"o": "i:output:0"}, *COUNT, node("i", "Identity", "a", "^u", T=INT)
    ),
    stateful("count_or_fail", ["a"], {"o": "a", "p": "bad:y:0"}, *COUNT, *BROKEN, effects=["u"]),
]

# Each calls `f` once.
_IF = {
    "Tcond": BOOL,
    "Tin": ONE,
    "Tout": ONE,
    "then_branch": func("f"),
    "else_branch": func("same"),
}
_CASE = {"Tin": ONE, "Tout": ONE, "branches": f"list {{ {func('same')} {func('f')} }}"}
_WHILE = {"T": ONE, "cond": func("small"), "body": func("f")}
NEW_CALLS = {
    "call": call("c", "f", "x"),
    "lowered if": node("c", "If", "true", "x", **_IF, **LOWERED),
    "lowered case": node("c", "Case", "x", "x", **_CASE, **LOWERED),
    "lowered while": node("c", "While", "x", **_WHILE, **LOWERED),
}
OLD_CALLS = {
    "op": node("c", "f", "x"),
    "if": node("c", "If", "true", "x", **_IF),
    "case": node("c", "Case", "x", "x", **_CASE),
    "while": node("c", "While", "x", **_WHILE),
}
CALLS = NEW_CALLS | OLD_CALLS

_NO = node("no", "Less", "a", "a", T=INT)
# The spare nodes of `f` and its effects. Then how often it counts under a new call and under an
# old one, or `None` where that depends on TensorFlow's optimisers.
BODIES = {
    "update": (COUNT, [], 0, 1),
    "listed update": (COUNT, ["u"], 1, 1),
    "update that a spare node follows": (
        [*COUNT, node("i", "Identity", "a", "^u", T=INT)],
        [],
        0,
        1,
    ),
    "assertion": ([_NO, node("u", "Assert", "no:z:0", "a", T=ONE)], [], 0, FAILS),
    "listed assertion": ([_NO, node("u", "Assert", "no:z:0", "a", T=ONE)], ["u"], FAILS, FAILS),
    "pure nodes": ([*BROKEN, node("n", "NoOp")], ["n"], 0, 0),
    "call": ([call("u", "count", "a")], [], 0, 1),
    "stateless call": ([call("u", "count", "a", op="PartitionedCall")], [], 0, 0),
    "listed call": ([call("u", "count", "a")], ["u"], 1, 1),
    "listed call that lists nothing": ([call("u", "count_late", "a")], ["u"], 1, 1),
    "listed op that lists nothing": ([node("u", "count_late", "a")], ["u"], 1, 1),
    "unused result": ([call("u", "count_or_fail", "a", results=TWO)], ["u"], 1, None),
    "unused argument": ([*BROKEN, call("u", "first", "a", "bad:y:0")], ["u"], 0, None),
}
CASES = [
    (site, body, expected)
    for body, (_, _, new, old) in BODIES.items()
    for site in CALLS
    if (expected := new if site in NEW_CALLS else old) is not None
]


def graph_parts(site, body):
    """Run `init`, then `y:0` with 1 as `x`, which gives 2. `count:0` is then the count."""
    spare, effects, *_ = BODIES[body]
    step = const("step", 1), node("sum", "AddV2", "a", "step:output:0", T=INT)
    nodes = [
        node("x", "Placeholder", dtype=INT),
        node("true", "Cast", "x", SrcT=INT, DstT=BOOL),
        HANDLE,
        const("zero", 0),
        node("init", "AssignVariableOp", "h", "zero", dtype=INT),
        node("count", "ReadVariableOp", "h", dtype=INT),
        CALLS[site],
        node("y", "Abs", "c", "^c", T=INT),
    ]
    return nodes, [*LIBRARY, stateful("f", ["a"], {"o": "sum:z:0"}, *step, *spare, effects=effects)]


def outcome(session, error):
    session.run("init")
    try:
        assert session.run("y:0", {"x:0": 1}) == 2
    except error:
        return FAILS
    return session.run("count:0")
