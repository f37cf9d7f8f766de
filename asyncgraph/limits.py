"""Bounds on what a model file or a request can make the process do."""

from dataclasses import dataclass

# The server's defaults.
MAX_BODY_BYTES = 32 << 20
MAX_PENDING = 256
DRAIN_SECONDS = 25.0  # Kubernetes kills a process 30 s after it has asked it to stop.


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Pass to `load_graph` to raise or lower the bounds. Passing one is `ResourceExhaustedError`.

    `max_constant_bytes` bounds the size that one constant may declare. A file can list a few
    values and have the last repeated, so it also bounds the memory that all such constants of
    one file may take together.
    """

    max_constant_bytes: int = 2**31
