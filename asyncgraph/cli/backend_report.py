"""Which backend got which nodes of a model, and why."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich.console import Console

from asyncgraph.analysis.frames import has_loops
from asyncgraph.analysis.static import NodeFacts, analyze
from asyncgraph.backends.python.backend import PythonProgram
from asyncgraph.cli.terminal import show_table
from asyncgraph.graph.backend import CALL_REGION_OP, PYTHON_BACKEND, Region, find_backend
from asyncgraph.passes.fusion.backend_support import has_state, inputs_in_region
from asyncgraph.passes.fusion.delegation import calls_in
from asyncgraph.runtime.programs import LoadedProgram

_MAX_REGIONS_SHOWN = 20
_OPS_SHOWN = 4
_NAME_LENGTH = 24


def show_regions(console: Console, programs: Sequence[LoadedProgram], backend: str) -> None:
    rows, left = [], defaultdict(list)
    delegate = find_backend(backend).delegate
    target = backend if delegate is None else delegate.name
    for region, declined in _regions_of(programs):
        work = list(_work_in(region))
        runner = PYTHON_BACKEND if declined else region.backend
        counts = Counter(facts.node.op for facts in work)
        ops = [f"{count} {op}" for op, count in counts.most_common(_OPS_SHOWN)]
        if work:
            rows.append((runner, ", ".join(ops) + ", ..." * (len(counts) > _OPS_SHOWN), len(work)))
        if runner != target:
            for facts in work:
                reason = declined or _why_left(facts, region, backend)
                left[facts.node.op, reason].append(facts.node.name)

    largest = sorted(rows, key=lambda row: -row[2])[:_MAX_REGIONS_SHOWN]
    cells = [(runner, ops, f"{size:,}") for runner, ops, size in largest]
    show_table(console, f"Regions: {len(rows):,}", cells, ("backend", "ops", "nodes"))
    if backend != PYTHON_BACKEND:
        reasons = [
            (*key, _tail(names[0]), f"{len(names):,}") for key, names in sorted(left.items())
        ]
        headings = ("op", "why", "such as", "nodes")
        show_table(console, f"Not given to {target}", reasons, headings, text_columns=3)


def _regions_of(programs: Sequence[LoadedProgram]) -> Iterator[tuple[Region, str]]:
    """Each with why its backend only passes it on, if it does."""
    for loaded in programs:
        program = loaded.program
        if isinstance(program, PythonProgram) and loaded.is_trusted:
            yield replace(program.region, backend=PYTHON_BACKEND), ""
            yield from ((call.region, "") for call in calls_in(program.region.graph).values())
        else:
            yield loaded.region, program.declined


def _tail(name: str) -> str:
    return name if len(name) <= _NAME_LENGTH else f"...{name[3 - _NAME_LENGTH :]}"


def _work_in(region: Region) -> Iterator[NodeFacts]:
    for facts in analyze(region.graph).values():
        op = facts.bound.op
        is_trivial = op.does_no_work and not op.stateful
        if not (is_trivial or op.is_barrier or op.name == CALL_REGION_OP):
            yield facts


def _why_left(facts: NodeFacts, region: Region, backend: str) -> str:
    chosen = find_backend(backend)
    target = chosen.delegate or chosen
    if chosen.delegate is None and has_loops(region.graph):
        return "is in a loop"
    if not target.shares_state and has_state(facts.node, facts.inputs, facts.outputs):
        return "uses state, a resource or a variant"
    return target.refusal(facts.node, inputs_in_region(facts, region.graph)) or "is too little work"
