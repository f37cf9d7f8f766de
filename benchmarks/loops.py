"""The loop of BM_FunctionalWhileLoop, BM_LoweredWhileLoop and BM_LoweredWhileLoopWithTransfer.

While the first variable is at most `count`, it gains 1 and each of the others goes through Relu.
The result needs all of them, so that neither runtime can prune any.
"""

from benchmarks.graph_text import const, function, load, node
from benchmarks.workloads import Workload

INT = "type: DT_INT32"
DEVICE = 's: "/job:localhost/replica:0/task:0/device:CPU:0"'


def while_loop(count, variables, form):
    """`form` is "functional", "lowered" or "with transfer"."""
    if form == "functional":
        nodes, functions, exits = _functional(count, variables)
    else:
        nodes, functions, exits = _lowered(count, variables, transfer=form == "with transfer")
    total = node("total", "AddN", *exits, T=INT, N=f"i: {variables}")
    return Workload(load([const("zero", 0), *nodes, total], functions), "total:0")


def _functional(count, variables):
    names = [f"x{index}" for index in range(variables)]
    test = [const("limit", count), node("test", "LessEqual", "x0", "limit:output:0", T=INT)]
    body = [const("one", 1), node("step0", "Add", "x0", "one:output:0", T=INT)]
    body += [node(f"step{index}", "Relu", names[index], T=INT) for index in range(1, variables)]
    results = {f"y{i}": f"step{i}:{'activations' if i else 'z'}:0" for i in range(variables)}
    loop = node(
        "loop",
        "While",
        *["zero"] * variables,
        T=f"list {{ {' '.join([INT] * variables)} }}",
        cond='func { name: "cond" }',
        body='func { name: "body" }',
        parallel_iterations="i: 20",
    )
    functions = [
        function("cond", names, {"z": "test:z:0"}, *test, result_type="DT_BOOL"),
        function("body", names, results, *body),
    ]
    return [loop], functions, [f"loop:{index}" for index in range(variables)]


def _lowered(count, variables, transfer):
    nodes = [
        const("limit", count, "^merge0"),
        node("test", "LessEqual", "merge0", "limit", T=INT),
        node("going", "LoopCond", "test"),
        node("pivot", "Identity", "switch0:1", T=INT),
        const("one", 1, "^pivot"),
    ]
    for i in range(variables):
        predicate = "going"
        if transfer:  # Each Switch hears the condition through the rendezvous.
            key = {"tensor_name": f's: "c{i}"', "send_device_incarnation": "i: 1"}
            key |= {"send_device": DEVICE, "recv_device": DEVICE}
            predicate = f"recv{i}"
            nodes.append(node(f"send{i}", "_Send", "going", T="type: DT_BOOL", **key))
            nodes.append(node(predicate, "_Recv", f"^send{i}", tensor_type="type: DT_BOOL", **key))
        step = ("Relu", f"switch{i}:1") if i else ("Add", "pivot", "one")
        nodes += [
            node(
                f"enter{i}",
                "Enter",
                "zero",
                T=INT,
                frame_name='s: "loop"',
                parallel_iterations="i: 20",
            ),
            node(f"merge{i}", "Merge", f"enter{i}", f"next{i}", T=INT, N="i: 2"),
            node(f"switch{i}", "Switch", f"merge{i}", predicate, T=INT),
            node(f"step{i}", *step, T=INT),
            node(f"next{i}", "NextIteration", f"step{i}", T=INT),
            node(f"exit{i}", "Exit", f"switch{i}", T=INT),
        ]
    return nodes, [], [f"exit{index}" for index in range(variables)]
