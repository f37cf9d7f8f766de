"""Let the readers of a reference variable's `read` see the updates that come before them.

In TensorFlow, an Identity of a reference variable shares its buffer, which updates write into. So
do the nodes that only pass that tensor on, reshape it, or take it through a loop or a branch. Here
values never change, so a reader that may follow an update is given the variable itself instead.

The other readers keep the value that the Identity took. They could all have run before any update,
so that is one of TensorFlow's schedules, and the one that it usually takes.
"""

import functools
import operator
from collections.abc import Iterable, Mapping, Sequence

from asyncgraph.analysis.frames import find_frames
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.kinds import (
    FORWARDING_ROLES,
    forwarded_inputs,
    has_trait,
    role_of,
)
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import OPS, Role, Trait
from asyncgraph.graph.traversal import topological_order
from asyncgraph.passes.rewriting import Names, prune

# A set of variables is an int, with a bit for each.
_ALL = -1


def resolve_aliases(graph: Graph, *, keep: Iterable[str]) -> Graph:
    """The graph must have no calls. What the nodes in `keep` no longer need is dropped."""
    aliases = Aliases(graph)
    if not (late_by_reader := late_reads(aliases)):
        return graph
    references = _References(graph, aliases)

    def reconnected(node: Node) -> Node:
        if not (late := late_by_reader.get(node.name)):
            return node
        inputs = tuple(references.of(port) if port in late else port for port in node.inputs)
        return node.rewired(inputs, node.control_inputs)

    nodes = list(map(reconnected, aliases.order))
    added = references.finish()
    return prune(graph.with_nodes([*map(references.after_buffers, nodes), *added]), keep=keep)


class Aliases:
    """The tensors that are reference variables, or share the buffer of one."""

    def __init__(self, graph: Graph) -> None:
        self.order: list[Node] = []
        self.variables: dict[Port, int] = {}  # those that each may be
        self.sources: dict[Port, Sequence[Port]] = {}  # for each alias, what it passes on
        if any(map(_is_reference_variable, graph.nodes.values())):
            self.order = topological_order(graph.nodes)
        self._bits: dict[tuple[object, object], int] = {}
        known = None
        while known != self.variables:  # A back edge may bring more to a Merge.
            known = dict(self.variables)
            for node in self.order:
                self._visit(node)

    def _visit(self, node: Node) -> None:
        if _is_reference_variable(node):
            key = node.attrs.get("container", ""), node.attrs.get("shared_name") or node.name
            self.variables[Port(node.name)] = self._bits.setdefault(key, 1 << len(self._bits))
        elif node.op in OPS and any(arg.is_ref for arg in OPS[node.op].outputs):
            for output in range(1 + (role_of(node) is Role.SWITCH)):
                self.variables[Port(node.name, output)] = self.among(node.inputs)
        else:
            for output, sources in enumerate(_passed_on(node)):
                if found := self.among(sources):
                    self.variables[Port(node.name, output)] = found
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


def late_reads(aliases: Aliases) -> dict[str, set[Port]]:
    """For each node that has any, the aliases that it may read after an update."""
    if not aliases.sources:
        return {}
    changed_before, found = _changes_before(aliases), {}
    for node in aliases.order:
        changed = changed_before[node.name]
        read = set(node.inputs).difference(aliases.sources.get(Port(node.name), ()))
        if late := {p for p in read if p in aliases.sources and aliases.variables[p] & changed}:
            found[node.name] = late
    return found


def _is_reference_variable(node: Node) -> bool:
    return has_trait(node, Trait.VARIABLE) and OPS[node.op].touches_refs


def _passed_on(node: Node) -> list[Sequence[Port]]:
    """For each output, the inputs whose buffer it may share."""
    return [node.inputs[:1]] if has_trait(node, Trait.RESHAPE) else forwarded_inputs(node)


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


class _References:
    """For an alias, a tensor that is live at the same times and is the variable."""

    def __init__(self, graph: Graph, aliases: Aliases) -> None:
        self._graph = graph
        self._aliases = aliases
        self._names = Names(graph.nodes)
        self._named: dict[Port, str] = {}  # In a loop, one is named before it is built.
        self._unbuilt: list[Port] = []
        self._helpers: dict[tuple[str, Port], Node] = {}  # by the reader and its input
        self._resized = _union(
            aliases.among(node.inputs[:1])
            for node in aliases.order
            if node.op == "Assign" and not node.attrs.get("validate_shape", True)
        )

    def of(self, alias: Port) -> Port:
        node = self._graph.nodes[alias.node]
        # Plain identities get none, as a loop is only compiled if a variable enters it directly.
        while has_trait(node, Trait.IDENTITY) and len(node.inputs) == 1 and not node.control_inputs:
            if (alias := node.inputs[0]) not in self._aliases.sources:
                return self._as_variable(alias, node)
            node = self._graph.nodes[alias.node]
        key = Port(node.name) if role_of(node) in FORWARDING_ROLES else alias
        if key not in self._named:
            self._named[key] = self._names.claim(f"{node.name}/variable")
            self._unbuilt.append(key)
        return Port(self._named[key], alias.output - key.output)

    def finish(self) -> list[Node]:
        """The nodes of all the references that were asked for."""
        built = [self._reference(key) for key in self._unbuilt]  # which adds to that list
        return [*built, *self._helpers.values()]

    def after_buffers(self, node: Node) -> Node:
        """What waits for a read must find that its buffer has been taken, too."""
        helpers = filter(None, (self._helpers.get((node.name, port)) for port in node.inputs))
        buffers = (each.name for each in helpers if each.op == "_VariableBuffer")
        return node.rewired(node.inputs, (*node.control_inputs, *buffers))

    def _reference(self, alias: Port) -> Node:
        """It has no device, as it must be with the variable."""
        node, name = self._graph.nodes[alias.node], self._named[alias]
        sources = _passed_on(node)[alias.output]
        inputs = tuple(self._as_variable(port, node) for port in sources)
        if role_of(node) in FORWARDING_ROLES:  # Each such op has a Ref form.
            inputs += node.inputs[len(inputs) :]
            return Node(name, f"Ref{node.op}", inputs, node.control_inputs, node.attrs)
        if has_trait(node, Trait.RESHAPE):
            return Node(name, "_ReshapedVariable", (*inputs, alias))
        return Node(name, "RefIdentity", inputs, (node.name,))

    def _as_variable(self, port: Port, reader: Node) -> Port:
        # A Merge may also be given plain values, and nothing can stand on its back edge.
        if port in self._aliases.sources or self._graph.nodes[port.node].op == "NextIteration":
            return self.of(port)
        variables = self._aliases.variables.get(port)
        if variables is not None and not variables & self._resized:
            return port
        if (reader.name, port) not in self._helpers:
            name = self._names.claim(f"{reader.name}/buffer")
            self._helpers[reader.name, port] = (
                Node(name, "_ValueAsVariable", (port,))
                if variables is None
                else Node(name, "_VariableBuffer", (port,), reader.control_inputs)
            )
        return Port(self._helpers[reader.name, port].name)
