"""Printing a profile."""

from collections import defaultdict
from collections.abc import Sequence

from rich.console import Console

from asyncgraph.cli.terminal import show_table
from asyncgraph.graph.measurements import CostNode
from asyncgraph.reports.metadata import RunMetadata
from asyncgraph.reports.units import format_bytes, format_duration


def show_profile(console: Console, metadata: RunMetadata, runs: int, top: int) -> None:
    working = list(filter(_is_model_work, metadata.cost_graph.values()))
    total = _computing(working)

    def time_and_share(some: Sequence[CostNode]) -> tuple[str, str]:
        return format_duration(_computing(some)), f"{_computing(some) / total:.0%}"

    summary = [
        ("a measured run", format_duration(metadata.duration)),
        ("computing", f"{format_duration(total)} in {len(working):,} nodes"),
        ("waiting", format_duration(sum(node.wait_time for node in working))),
    ]
    show_table(console, f"Time (medians of {runs:,} run{'s' * (runs > 1)})", summary)

    rows = [
        (node.name, node.op, *time_and_share([node]), *_memory_of(node))
        for node in sorted(working, key=lambda node: -node.compute_time)[:top]
    ]
    headings = ("node", "op", "time", "share", "output", "temporary")
    show_table(console, "Costliest nodes", rows, headings)

    by_op = defaultdict(list)
    for node in working:
        by_op[node.op].append(node)
    op_rows = [
        (op, f"{len(some):,}", f"{sum(node.executions for node in some):,}", *time_and_share(some))
        for op, some in sorted(by_op.items(), key=lambda pair: -_computing(pair[1]))[:top]
    ]
    op_headings = ("op", "nodes", "executions", "time", "share")
    show_table(console, "Costliest op types", op_rows, op_headings, text_columns=1)

    peaks = [(device, format_bytes(peak)) for device, peak in metadata.peak_memory.items()]
    is_whole = any(node.temporary_memory is not None for node in working) or not working
    note = "" if is_whole else " (without temporaries, as the run that measures them timed out)"
    show_table(console, f"Peak memory{note}", peaks)
    _show_path(console, list(filter(_is_model_work, metadata.critical_path())), top)


def _is_model_work(node: CostNode) -> bool:
    """The names of the runtime's own nodes start with an underscore."""
    return node.phase == "run" and node.compute_time > 0 and not node.name.startswith("_")


def _show_path(console: Console, path: Sequence[CostNode], top: int) -> None:
    """The longest steps are shown in their places, and those between them are summed."""
    shown = set(sorted(range(len(path)), key=lambda index: -_elapsed([path[index]]))[:top])
    rows = []
    skipped: list[CostNode] = []
    for index, node in enumerate(path):
        if index not in shown:
            skipped.append(node)
        if skipped and (index in shown or index == len(path) - 1):
            rows.append((f"({len(skipped):,} more)", "", format_duration(_elapsed(skipped))))
            skipped = []
        if index in shown:
            rows.append((node.name, node.op, format_duration(_elapsed([node]))))
    title = f"Critical path: {format_duration(_elapsed(path))} through {len(path):,} nodes"
    show_table(console, title, rows, ("node", "op", "time"))


def _computing(nodes: Sequence[CostNode]) -> float:
    return sum(node.compute_time for node in nodes)


def _elapsed(nodes: Sequence[CostNode]) -> float:
    return sum(node.compute_time + node.wait_time for node in nodes)


def _memory_of(node: CostNode) -> tuple[str, str]:
    output = sum(each.size for each in node.outputs)
    temporary = node.temporary_memory
    return format_bytes(output), "?" if temporary is None else format_bytes(temporary)
