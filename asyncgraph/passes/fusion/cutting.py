"""Cut regions out of a graph, and put one node in the place of each.

This is the one mechanism behind all fusion, the planner's and the user's. The callers differ only
in how they choose the cuts.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import NamedTuple, TypeAlias

from asyncgraph.analysis.static import NodeFacts
from asyncgraph.graph.attrs import ShapeAttr
from asyncgraph.graph.backend import FUSED_OP, CheckedRegion, Region
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.kinds import is_barrier
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.node_errors import node_error
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.graph.traversal import topological_order
from asyncgraph.passes.rewriting import Names, Redirects
from asyncgraph.passes.unfeedable import as_unfeedable


class Cut(NamedTuple):
    """By default its borders are what its members read from outside, and what is read of them.

    If `outputs` are given, a member that is read outside for any other tensor stays there too.
    """

    members: Sequence[Node]
    name: str = ""  # by default, after its last member
    inputs: Sequence[Port] = ()  # the first ones, whether or not they are read
    outputs: Sequence[Port] | None = None


# Gives a node to use in place of a cut's fused node, whose inputs are still those of the old graph.
Convert: TypeAlias = Callable[[Cut, Node], Node]


def fuse_planned(
    graph: Graph,
    cuts: Iterable[Cut],
    facts: Mapping[str, NodeFacts],
    backend: str,
    copied: Set[str] | None = None,
    convert: Convert | None = None,
) -> Graph:
    """For the planner, whose facts hold in every run. By default all constants are `copied`."""

    def spec_of(port: Port) -> TensorSpec:
        return facts[port.node].outputs[port.output]

    if copied is None:
        copied = {name for name, node in graph.nodes.items() if node.op == "Const"}
    return Cutter(graph, backend, spec_of, copied, specs_hold=True).fuse(list(cuts), convert)


class Cutter:
    """`copied` names nodes without data inputs of which a region takes its own copy, not an input.

    If `specs_hold`, the specs are true of every run. Otherwise they are only typical.
    """

    def __init__(
        self,
        graph: Graph,
        backend: str,
        spec_of: Callable[[Port], TensorSpec],
        copied: Set[str],
        *,
        specs_hold: bool,
    ) -> None:
        self._graph = graph
        self._backend = backend
        self._spec_of = spec_of
        self._copied = copied
        self._specs_hold = specs_hold
        self._names = Names(graph.nodes)

    def fuse(self, cuts: Sequence[Cut], convert: Convert | None = None) -> Graph:
        """Replace each cut with a fused node. They must be safe to fuse all at once."""
        cut_of = {node.name: index for index, cut in enumerate(cuts) for node in cut.members}
        read_outside: list[dict[Port, None]] = [{} for _ in cuts]  # ordered sets
        for node in self._graph.nodes.values():
            own = cut_of.get(node.name)
            for port in node.inputs:
                source = cut_of.get(port.node, own)
                if source != own and (own is None or port.node not in self._copied):
                    assert source is not None
                    read_outside[source][port] = None

        redirects = Redirects()
        nodes = [node for node in self._graph.nodes.values() if node.name not in cut_of]
        inside: set[str] = set()
        for cut, read in zip(cuts, read_outside, strict=True):
            outputs = tuple(read if cut.outputs is None else cut.outputs)
            fused = self.fused_node(cut._replace(outputs=outputs))
            staying = {} if cut.outputs is None else self._staying(cut, read.keys() - outputs)
            nodes += [convert(cut, fused) if convert else fused, *staying.values()]
            region = fused.attrs["region"]
            inside |= region.graph.nodes.keys() - region.inputs
            gone = (node.name for node in cut.members if node.name not in staying)
            redirects.nodes.update(dict.fromkeys(gone, fused.name))
            redirects.tensors.update((port, Port(fused.name, i)) for i, port in enumerate(outputs))
        graph = self._graph.with_nodes(map(redirects.apply, nodes))
        # The planner's graphs are cut at their feeds already.
        return (
            graph if self._specs_hold else as_unfeedable(graph, inside & self._graph.nodes.keys())
        )

    def fused_node(self, cut: Cut) -> Node:
        inside = {member.name for member in cut.members}
        inner: list[Node] = []
        border = Redirects()
        placeholders: dict[Port, str] = {}
        outer_controls: dict[str, None] = {}

        def bring_in(port: Port) -> None:
            if port.node in inside or port in border.tensors:
                return
            source = self._graph.nodes[port.node]
            if port.node in self._copied:
                if source.control_inputs:  # Only the original can wait for those.
                    outer_controls[source.name] = None
                    source = source.rewired((), ())
            else:
                spec = self._typed_spec(port)
                name = self._names.for_output(port)
                attrs = {"dtype": spec.dtype, "shape": ShapeAttr(spec.shape)}
                source = Node(name, "Placeholder", attrs=attrs)
                placeholders[port] = name
            inner.append(source)
            border.tensors[port] = Port(source.name)

        for port in cut.inputs:
            bring_in(port)
        for member in cut.members:
            for port in member.inputs:
                bring_in(port)
            controls = member.control_inputs
            outer_controls.update((name, None) for name in controls if name not in inside)
            inner_controls = tuple(name for name in controls if name in inside)
            inner.append(member.rewired(tuple(map(border.port, member.inputs)), inner_controls))

        outputs = tuple(cut.outputs or ())
        input_specs = tuple(map(self._typed_spec, placeholders))
        output_specs = tuple(map(self._typed_spec, outputs))
        kind = CheckedRegion if self._specs_hold else Region
        region = kind(
            Graph(inner, passthrough=self._graph.passthrough),
            tuple(placeholders.values()),
            outputs,
            self._backend,
            typical_inputs=input_specs,
            typical_outputs=output_specs,
        )
        fused_attrs = {
            "Tinputs": tuple(spec.dtype for spec in input_specs),
            "Toutputs": tuple(spec.dtype for spec in output_specs),
            "region": region,
        }
        last = cut.members[-1]
        name, device = self._names.claim(cut.name or f"{last.name}/fused"), last.device
        return Node(name, FUSED_OP, tuple(placeholders), tuple(outer_controls), fused_attrs, device)

    def _typed_spec(self, port: Port) -> TensorSpec:
        spec = self._spec_of(port)
        if spec.dtype is None:
            complaint = f"is at the border of a region, but nothing says what dtype {port} has"
            raise node_error(self._graph.nodes[port.node], complaint)
        return TensorSpec(spec.dtype, spec.shape)

    def _staying(self, cut: Cut, read_outside: Set[Port]) -> Mapping[str, Node]:
        """The members that it takes to compute outside what is not one of the cut's outputs."""
        nodes, given = {node.name: node for node in cut.members}, set(cut.outputs or ())
        # Waiting for the fused node stands for waiting for a member, unless that may be dead.
        has_branches = any(map(is_barrier, cut.members))
        awaitable = nodes.keys() - {port.node for port in given} if has_branches else set()

        def needs(node: Node) -> list[str]:
            read = [port.node for port in node.inputs if port.node in nodes and port not in given]
            return read + [name for name in node.control_inputs if name in awaitable]

        outside = (node for name, node in self._graph.nodes.items() if name not in nodes)
        awaited = {name for node in outside for name in node.control_inputs if name in awaitable}
        roots = sorted(awaited | {port.node for port in read_outside})
        return {node.name: node for node in topological_order(nodes, roots, needs)}
