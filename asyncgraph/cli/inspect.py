"""`asyncgraph inspect`."""

from collections import Counter

from rich.console import Console
from rich.text import Text

from asyncgraph.analysis.interface import likely_inputs, likely_outputs
from asyncgraph.analysis.static import unsupported_ops
from asyncgraph.cli.options import DEFAULT_LIMITS, MaxConstantBytes, Model
from asyncgraph.cli.terminal import printable, show_table
from asyncgraph.errors import GraphError
from asyncgraph.formats.files import load_graph
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Port
from asyncgraph.limits import Limits

_MAX_TENSORS_SHOWN = 50


def inspect(
    model: Model, max_constant_bytes: MaxConstantBytes = DEFAULT_LIMITS.max_constant_bytes
) -> None:
    """Show a model's inputs, outputs, op counts and unsupported ops."""
    graph = load_graph(model, limits=Limits(max_constant_bytes=max_constant_bytes))
    in_functions = [node for function in graph.functions.values() for node, _ in function.body]
    nodes = [*graph.nodes.values(), *in_functions]
    counts = Counter(node.op for node in nodes)

    console = Console(highlight=False)
    summary = f"{model}: {len(graph.nodes):,} nodes"
    if graph.functions:
        summary += f", and {len(in_functions):,} in {len(graph.functions):,} functions"
    console.print(Text(printable(summary)), soft_wrap=True)
    show_table(console, "Inputs", _tensor_rows(graph, likely_inputs(graph)))
    show_table(console, "Outputs", _tensor_rows(graph, likely_outputs(graph)))
    show_table(console, "Ops", [(op, f"{count:,}") for op, count in counts.most_common()])
    show_table(
        console,
        "Unsupported ops",
        [
            (op, f"{len(names):,}, such as {names[0]}")
            for op, names in unsupported_ops(graph.nodes.values(), graph.functions).items()
        ],
    )


def _tensor_rows(graph: Graph, ports: list[Port]) -> list[tuple[str, str]]:
    rows = []
    for port in ports[:_MAX_TENSORS_SHOWN]:
        try:
            description = str(graph.spec(port))
        except GraphError as error:
            description = "invalid: " + str(error).partition("\n")[0]
        rows.append((str(port), description))
    if len(ports) > len(rows):
        rows.append((f"and {len(ports) - len(rows):,} more", ""))
    return rows
