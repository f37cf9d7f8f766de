"""Step statistics: when each node of a run started and ended."""

from dataclasses import dataclass, field
from typing import NamedTuple


class NodeStats(NamedTuple):
    """Times are seconds of `time.perf_counter`, and include any waiting after the start."""

    name: str
    op: str
    start: float
    end: float


@dataclass
class StepStats:
    """Pass one as `stats=` to a run, which adds an entry as each node ends.

    Dead nodes get none, and a fused region gets one.
    """

    nodes: list[NodeStats] = field(default_factory=list)
