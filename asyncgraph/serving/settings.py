"""What holds for all the models of one server."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from asyncgraph.batching import Batching
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.limits import Limits
from asyncgraph.runtime.memory_budget import ContainerBudget, MemoryBudget
from asyncgraph.serving.workers.group import WorkerGroup

METRICS_PATH = "/metrics"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Those with no default are `create_app`'s. Only the command's flags change the others."""

    timeout: float | None
    max_body_bytes: int
    max_buffered_bytes: int | None
    max_pending: int
    batching: Batching | None
    poll_seconds: float | None
    token: str | None
    cors: bool
    access_log: bool
    limits: Limits
    session_options: Mapping[str, Any]

    tags: Sequence[str] | None = None  # for a model that names none
    watch: Mapping[str, str] = field(default_factory=dict)  # by "model:signature", "model" or ""
    warm_up_runs: int = 1  # of each recorded request; with 0 there is no warming up at all
    concurrent_loads: int = 1  # of models
    load_retries: int | None = None  # of unchanged files; by default, while they are polled
    load_retry_seconds: float = 60.0
    metrics_paths: Sequence[str] = (METRICS_PATH,)
    allows_reload_requests: bool = False
    allows_early_labels: bool = False  # new ones, for versions that are not loaded
    checks_method_names: bool = False
    packs_tensors: bool = False  # as `tensor_content`
    reads_batching_files: bool = False  # each version's own
    workers: WorkerGroup | None = None  # if this server is one of several processes

    def __post_init__(self) -> None:
        for name in (
            "timeout",
            "max_body_bytes",
            "max_buffered_bytes",
            "max_pending",
            "poll_seconds",
        ):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InvalidArgumentError(f"`{name}` must be more than 0, not {value!r}")
        token = self.token
        if token is not None and not (token.isascii() and token.split() == [token]):
            raise InvalidArgumentError("a token is one word of ASCII characters")

    @functools.cached_property
    def memory_budget(self) -> MemoryBudget:
        return ContainerBudget(self.session_options.get("max_run_bytes"))
