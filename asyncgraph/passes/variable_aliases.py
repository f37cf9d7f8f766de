"""Let the readers of a reference variable's `read` see the updates that come before them.

In TensorFlow, an Identity of a reference variable shares its buffer, which updates write into. So
do the nodes that only pass that tensor on, into a loop or a branch. Here values never change, so a
reader that may follow an update is given the variable itself, and reads it as it runs.

The other readers keep the value that the Identity took. They could all have run before any update,
so that is one of TensorFlow's schedules, and the one that it usually takes.
"""

import functools
import operator
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

from asyncgraph.analysis.frames import find_frames
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import OPS
from asyncgraph.graph.traversal import topological_order
from asyncgraph.passes._rewrite import Names

_VARIABLES = ("Variable", "VariableV2")
_IDENTITIES = ("Identity", "IdentityN", "PreventGradient", "StopGradient")
_GATES = ("Enter", "Switch", "Merge")  # each of which has a Ref form

# A set of variables is an int, with a bit for each.
_ALL = -1


def resolve_aliases(graph: Graph) -> Graph:
    """The graph must have no calls. Nodes that are no longer read stay in it."""
    aliases = Aliases(graph)
    if not aliases.sources:
        return graph
    changed_before = _changes_before(aliases)
    twins = _Twins(graph, aliases)

    def reconnected(node: Node) -> Node:
        changed = changed_before[node.name]
        read = set(node.inputs).difference(aliases.sources.get(Port(node.name), ()))
        late = {p for p in read if p in aliases.sources and aliases.variables[p] & changed}
        if not late:
            return node
        inputs = tuple(twins.of(port) if port in late else port for port in node.inputs)
        return node.rewired(inputs, node.control_inputs)

    nodes = list(map(reconnected, aliases.order))
    if nodes == aliases.order:
        return graph
    return graph.with_nodes([*map(twins.after_buffers, nodes), *twins.nodes.values()])


class Aliases:
    """The tensors that are reference variables, or share the buffer of one."""

    def __init__(self, graph: Graph) -> None:
        self.order: list[Node] = []
        self.variables: dict[Port, int] = {}  # those that each may be
        self.sources: dict[Port, Sequence[Port]] = {}  # for each alias, what it passes on
        if any(node.op in _VARIABLES for node in graph.nodes.values()):
            self.order = topological_order(graph.nodes)
        bits: dict[tuple[object, object], int] = {}
        for node in self.order:
            if node.op in _VARIABLES:
                key = node.attrs.get("container", ""), node.attrs.get("shared_name") or node.name
                self.variables[Port(node.name)] = bits.setdefault(key, 1 << len(bits))
            elif node.op in OPS and any(arg.is_ref for arg in OPS[node.op].outputs):
                for output in range(1 + (node.op == "RefSwitch")):
                    self.variables[Port(node.name, output)] = self.among(node.inputs)
            else:
                for output, sources in enumerate(_passed_on(node)):
                    if sources and all(map(self.variables.get, sources)):
                        self.variables[Port(node.name, output)] = self.among(sources)
                        self.sources[Port(node.name, output)] = sources

    def among(self, ports: Sequence[Port]) -> int:
        return _union(self.variables.get(port, 0) for port in ports)

    def changed_by(self, node: Node) -> int:
        """While a node waits, other runs may change any variable."""
        op = OPS.get(node.op)
        if op is not None and op.waits:
            return _ALL
        if op is None or not (op.uses_shared_state and op.touches_refs):
            return 0
        return self.among([port for port in node.inputs if port not in self.sources])


def _passed_on(node: Node) -> list[Sequence[Port]]:
    """For each output, the inputs that it may be."""
    if node.op in _IDENTITIES or (node.op == "Enter" and node.attrs.get("is_constant")):
        return [[port] for port in node.inputs]
    if node.op == "Switch":
        return [node.inputs[:1]] * 2
    return [node.inputs] if node.op == "Merge" else []


def _changes_before(aliases: Aliases) -> Mapping[str, int]:
    """For each node, the variables that may have changed between the run's start and its own."""
    nodes = {node.name: node for node in aliases.order}
    own = {node.name: aliases.changed_by(node) for node in aliases.order}
    before = dict.fromkeys(nodes, 0)
    loops = find_frames(aliases.order).children
    for loop in loops:  # An earlier turn may have ended, whatever the edges say.
        members = [node.name for node in loop.all_nodes()]
        before.update(dict.fromkeys(members, _union(map(own.__getitem__, members))))
    # One sweep is enough for a graph without back edges.
    is_growing = True
    while is_growing:
        is_growing = False
        for node in aliases.order:
            found = _union(before[name] | own[name] for name in node.dependencies())
            is_growing |= bool(loops and found & ~before[node.name])
            before[node.name] |= found

    at_the_end = _union(own.values())
    before.update((node.name, at_the_end) for node in aliases.order if node.op == "_Retval")
    # A loop may be polling for what another run will change.
    in_loops = {node.name for loop in loops for node in loop.all_nodes()}
    tests = [name for name in in_loops if nodes[name].op == "LoopCond"]
    deciding = topological_order(nodes, tests, lambda node: (p.node for p in node.inputs))
    before.update((node.name, _ALL) for node in deciding if node.name in in_loops)
    return before


def _union(sets: Iterable[int]) -> int:
    return functools.reduce(operator.or_, sets, 0)


class _Twins:
    """For an alias, a tensor that is live at the same times and is the variable."""

    def __init__(self, graph: Graph, aliases: Aliases) -> None:
        self.nodes: dict[Hashable, Node] = {}
        self._graph = graph
        self._aliases = aliases
        self._names = Names(graph.nodes)
        self._ports: dict[Port, Port] = {}
        self._resized = _union(
            aliases.among(node.inputs[:1])
            for node in aliases.order
            if node.op == "Assign" and not node.attrs.get("validate_shape", True)
        )

    def of(self, alias: Port) -> Port:
        sources, waiting = self._aliases.sources, [alias]
        while waiting:  # Chains of identities can be too long for recursion.
            port = waiting[-1]
            if missing := [p for p in sources[port] if p in sources and p not in self._ports]:
                waiting += missing
            elif waiting.pop() not in self._ports:
                self._ports[port] = self._twin(port)
        return self._ports[alias]

    def after_buffers(self, node: Node) -> Node:
        """What waits for a read must find that its buffer has been taken, too."""
        buffers = filter(None, (self.nodes.get((node.name, port)) for port in node.inputs))
        return node.rewired(node.inputs, (*node.control_inputs, *(each.name for each in buffers)))

    def _twin(self, alias: Port) -> Port:
        node, sources = self._graph.nodes[alias.node], self._aliases.sources[alias]
        inputs = [self._ports.get(port) or self._buffer_of(port, node) for port in sources]
        if node.op in _GATES:
            inputs += node.inputs[len(inputs) :]
            gate = replace(node, op=f"Ref{node.op}", inputs=tuple(inputs))
            return Port(self._add(Port(node.name), gate), alias.output)
        if len(node.inputs) == 1 and not node.control_inputs:
            return inputs[0]  # A loop is only compiled if a variable enters it directly.
        return Port(self._add(alias, Node(node.name, "RefIdentity", (inputs[0],), (node.name,))))

    def _buffer_of(self, variable: Port, reader: Node) -> Port:
        if not self._aliases.variables[variable] & self._resized:
            return variable
        buffer = Node(reader.name, "_VariableBuffer", (variable,), reader.control_inputs)
        return Port(self._add((reader.name, variable), buffer))

    def _add(self, key: Hashable, node: Node) -> str:
        if key not in self.nodes:  # It has no device, as it must be with the variable.
            name = self._names.claim(f"{node.name}/variable")
            self.nodes[key] = replace(node, name=name, device="", passthrough=b"")
        return self.nodes[key].name
