"""A run in the Trace Event format that Perfetto and `chrome://tracing` read.

Each device is a process. Computing is a slice on the track of the thread that did it. Any number
of nodes can wait at once, so waiting is spread over as many tracks as it needs.
"""

import heapq
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from asyncgraph.graph.measurements import EVENT_LOOP, WORKER_PROCESS, NodeStats

WAITING = "waiting"


class Slice(NamedTuple):
    start: float
    end: float
    step: NodeStats


class Track(NamedTuple):
    """Slices in the order of their starts. None overlap, but a region's encloses its nodes'."""

    device: str
    name: str
    is_waiting: bool
    slices: list[Slice]


def tracks_of(steps: Iterable[NodeStats]) -> list[Track]:
    """For each device: the event loop, other threads, worker processes, and then waiting."""
    groups: defaultdict[tuple[str, str], list[Slice]] = defaultdict(list)
    for step in steps:
        busy_until = step.start
        for start, end, thread in sorted(step.spans):
            groups[step.device, thread].append(Slice(start, end, step))
            if start > busy_until:
                groups[step.device, WAITING].append(Slice(busy_until, start, step))
            busy_until = max(busy_until, end)
        if step.end > busy_until:
            groups[step.device, WAITING].append(Slice(busy_until, step.end, step))

    ranks = {EVENT_LOOP: 0, WORKER_PROCESS: 2, WAITING: 3}
    tracks = []
    for device, name in sorted(groups, key=lambda key: (key[0], ranks.get(key[1], 1), key[1])):
        slices = sorted(groups[device, name], key=lambda each: (each.start, -each.end))
        lanes = _without_overlaps(slices) if name in (WORKER_PROCESS, WAITING) else [slices]
        for number, lane in enumerate(lanes, 1):
            label = f"{name} {number}" if len(lanes) > 1 else name
            tracks.append(Track(device, label, name == WAITING, lane))
    return tracks


def render_trace(steps: Sequence[NodeStats], dropped_steps: int) -> str:
    events = list(_events(steps, dropped_steps))
    return json.dumps({"displayTimeUnit": "ms", "traceEvents": events})


def _without_overlaps(slices: Iterable[Slice]) -> list[list[Slice]]:
    lanes: list[list[Slice]] = []
    free_at: list[tuple[float, int]] = []
    for each in slices:
        if free_at and free_at[0][0] <= each.start:
            _, lane = heapq.heappop(free_at)
        else:
            lane = len(lanes)
            lanes.append([])
        lanes[lane].append(each)
        heapq.heappush(free_at, (each.end, lane))
    return lanes


def _events(steps: Sequence[NodeStats], dropped_steps: int) -> Iterator[dict[str, Any]]:
    devices = sorted({step.device for step in steps})
    pids = {device: pid for pid, device in enumerate(devices, 1)}
    for device, pid in pids.items():
        yield {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": device}}
    for tid, track in enumerate(tracks_of(steps), len(pids) + 1):
        place = {"pid": pids[track.device], "tid": tid}
        yield {"ph": "M", "name": "thread_name", **place, "args": {"name": track.name}}
        yield {"ph": "M", "name": "thread_sort_index", **place, "args": {"sort_index": tid}}
        for start, end, step in track.slices:
            yield {
                "ph": "X",
                "name": step.name,
                "cat": WAITING if track.is_waiting else "computing",
                "ts": _microseconds(start),
                "dur": round(_microseconds(end) - _microseconds(start), 3),
                **place,
                "args": {
                    "op": step.op,
                    "engine": step.engine,
                    **({"region": step.region} if step.region else {}),
                },
            }
    for step in steps:
        sample = {"ts": _microseconds(step.end), "args": {"bytes": step.live_memory}}
        yield {"ph": "C", "name": "live memory", "pid": pids[step.device], **sample}
    if dropped_steps:
        end = _microseconds(max((step.end for step in steps), default=0))
        name = f"{dropped_steps:,} later steps were dropped"
        yield {"ph": "i", "s": "g", "name": name, "ts": end, "pid": 1, "tid": 1}


def _microseconds(seconds: float) -> float:
    return round(seconds * 1e6, 3)
