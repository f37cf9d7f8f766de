"""What holds for all the models of one server."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from asyncgraph.batching import check_batch_limits
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.limits import Limits
from asyncgraph.runtime.memory_budget import MemoryBudget


@dataclass(frozen=True, kw_only=True)
class Batching:
    """How a server merges concurrent requests. The first three options are those of `Batcher`.

    A signature's requests are merged only if its rows are proved independent of each other, or if
    you list it in `assume_independent`, as `"model"` or `"model:signature"`.
    """

    max_size: int = 64
    max_delay: float = 0.002
    max_concurrent: int | None = None
    assume_independent: Collection[str] = ()

    def __post_init__(self) -> None:
        check_batch_limits(self.max_size, self.max_delay, self.max_concurrent)
        if isinstance(self.assume_independent, str):
            raise InvalidArgumentError("`assume_independent` is a list of names, not one name")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """See `create_app`."""

    timeout: float | None
    max_body_bytes: int
    max_buffered_bytes: int
    max_pending: int
    batching: Batching | None
    poll_seconds: float | None
    token: str | None
    limits: Limits
    memory_budget: MemoryBudget
    session_options: Mapping[str, Any]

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
