"""Writing GraphDef text, for the graphs with functions that the builder does not make."""

import tempfile
from pathlib import Path

import asyncgraph as ag


def node(name, op, *inputs, **attrs):
    """The inside of a node. Each attribute is the text of its value, such as `i: 3`."""
    parts = [f'name: "{name}" op: "{op}"', *(f'input: "{each}"' for each in inputs)]
    return " ".join(
        parts + [f'attr {{ key: "{key}" value {{ {text} }} }}' for key, text in attrs.items()]
    )


def const(name, number, *inputs):
    tensor = f"tensor {{ dtype: DT_INT32 tensor_shape {{}} int_val: {number} }}"
    return node(name, "Const", *inputs, dtype="type: DT_INT32", value=tensor)


def function(name, arguments, results, *nodes, result_type="DT_INT32"):
    """Its arguments are int32. `results` maps each name to the tensor of the body that gives it."""
    signature = [f'name: "{name}"']
    signature += [f'input_arg {{ name: "{each}" type: DT_INT32 }}' for each in arguments]
    signature += [f'output_arg {{ name: "{each}" type: {result_type} }}' for each in results]
    parts = [
        f"signature {{ {' '.join(signature)} }}",
        *(f"node_def {{ {each} }}" for each in nodes),
    ]
    parts += [f'ret {{ key: "{key}" value: "{text}" }}' for key, text in results.items()]
    return f"function {{ {' '.join(parts)} }}"


def load(nodes, functions=()):
    lines = [f"node {{ {each} }}" for each in nodes]
    lines += [f"library {{ {' '.join(functions)} }}", "versions { producer: 1000 }"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "graph.pbtxt"
        path.write_text("\n".join(lines))
        return ag.load_graph(path)
