"""Bounds on what a model file or a request can make the process do."""

from dataclasses import dataclass, fields

from asyncgraph.errors import InvalidArgumentError, ResourceExhaustedError

# The server's defaults.
MAX_BODY_BYTES = 64 << 20  # 64 images of 224 x 224 x 3 floats take 38.5 MB.
MAX_PENDING = 10_000
DRAIN_SECONDS = 25.0  # Kubernetes kills a process 30 s after it has asked it to stop.

DEEPEST_LOOP = 128  # The code that walks loops is recursive.


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Limits on loading and planning a model. Exceeding one raises `ResourceExhaustedError`.

    Pass them when loading the model. Its graph keeps them for planning.
    """

    max_file_bytes: int = 2**32
    """Of a file with a graph. Checkpoints are not counted."""
    max_nodes: int = 2_000_000
    """In a file, and added to a plan by inlining its functions."""
    max_constant_bytes: int = 2**31
    """That one constant declares, and that all which list too few values take together."""
    max_call_depth: int = 100
    """Of functions within functions. Recursion is always refused."""
    max_loop_depth: int = 64
    """Of loops within loops."""

    def __post_init__(self) -> None:
        for name in (each.name for each in fields(self)):
            if not isinstance(value := getattr(self, name), int) or value < 0:
                raise InvalidArgumentError(f"`{name}` must be a whole number, not {value!r}")
        if self.max_loop_depth > DEEPEST_LOOP:
            raise InvalidArgumentError(f"`max_loop_depth` can be at most {DEEPEST_LOOP}")


DEFAULT_LIMITS = Limits()


def limit_error(limits: Limits, name: str, complaint: str) -> ResourceExhaustedError:
    """For passing the limit called `name`."""
    return ResourceExhaustedError(f"{complaint}; the limit is {getattr(limits, name):,} ({name})")
