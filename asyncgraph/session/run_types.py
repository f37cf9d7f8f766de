"""The types of `run` for a type checker: what it takes, and what each form of fetches gives."""

from collections.abc import Callable, Coroutine, Mapping
from typing import Any, Concatenate, ParamSpec, Protocol, TypeAlias, TypeVar, cast, overload

from numpy.typing import NDArray

from asyncgraph.graph.node import Node
from asyncgraph.graph.tensor import Tensor

Fetches: TypeAlias = Tensor | Node | str | list[Any] | tuple[Any, ...] | Mapping[Any, Any]
# By tensor or name. A mapping's keys are invariant, so no narrower type takes every dict of those.
Feeds: TypeAlias = Mapping[Any, Any]

# It is checked as the array that it nearly always is. `Any` leaves room for a NumPy scalar, bytes,
# a Python object or the `None` of a node's name, which a union would make every caller rule out.
Result: TypeAlias = NDArray[Any] | Any

K = TypeVar("K")
T = TypeVar("T")
P = ParamSpec("P")
Leaf = TypeVar("Leaf", bound=Tensor | str)
Later: TypeAlias = Coroutine[Any, Any, T]


class BlockingRun(Protocol[P]):
    @overload
    def __call__(self, fetches: Tensor | str, *args: P.args, **kwargs: P.kwargs) -> Result: ...
    @overload
    def __call__(self, fetches: Node, *args: P.args, **kwargs: P.kwargs) -> None: ...
    @overload
    def __call__(self, fetches: list[Leaf], *args: P.args, **kwargs: P.kwargs) -> list[Result]: ...
    @overload
    def __call__(self, fetches: list[Any], *args: P.args, **kwargs: P.kwargs) -> list[Any]: ...
    @overload
    def __call__(
        self, fetches: tuple[Tensor | str, ...], *args: P.args, **kwargs: P.kwargs
    ) -> tuple[Result, ...]: ...
    @overload
    def __call__(
        self, fetches: tuple[Any, ...], *args: P.args, **kwargs: P.kwargs
    ) -> tuple[Any, ...]: ...
    @overload
    def __call__(
        self, fetches: Mapping[K, Tensor | str], *args: P.args, **kwargs: P.kwargs
    ) -> dict[K, Result]: ...
    @overload
    def __call__(
        self, fetches: Mapping[K, Any], *args: P.args, **kwargs: P.kwargs
    ) -> dict[K, Any]: ...


class AsyncRun(Protocol[P]):
    """`BlockingRun`, with each result awaited."""

    @overload
    def __call__(
        self, fetches: Tensor | str, *args: P.args, **kwargs: P.kwargs
    ) -> Later[Result]: ...
    @overload
    def __call__(self, fetches: Node, *args: P.args, **kwargs: P.kwargs) -> Later[None]: ...
    @overload
    def __call__(
        self, fetches: list[Leaf], *args: P.args, **kwargs: P.kwargs
    ) -> Later[list[Result]]: ...
    @overload
    def __call__(
        self, fetches: list[Any], *args: P.args, **kwargs: P.kwargs
    ) -> Later[list[Any]]: ...
    @overload
    def __call__(
        self, fetches: tuple[Tensor | str, ...], *args: P.args, **kwargs: P.kwargs
    ) -> Later[tuple[Result, ...]]: ...
    @overload
    def __call__(
        self, fetches: tuple[Any, ...], *args: P.args, **kwargs: P.kwargs
    ) -> Later[tuple[Any, ...]]: ...
    @overload
    def __call__(
        self, fetches: Mapping[K, Tensor | str], *args: P.args, **kwargs: P.kwargs
    ) -> Later[dict[K, Result]]: ...
    @overload
    def __call__(
        self, fetches: Mapping[K, Any], *args: P.args, **kwargs: P.kwargs
    ) -> Later[dict[K, Any]]: ...


def blocking_run(method: Callable[Concatenate[Any, Fetches, P], Any]) -> BlockingRun[P]:
    """Gives `method` its overloads, and changes nothing at run time."""
    return cast(BlockingRun[P], method)


def async_run(method: Callable[Concatenate[Any, Fetches, P], Later[Any]]) -> AsyncRun[P]:
    """Gives `method` its overloads, and changes nothing at run time."""
    return cast(AsyncRun[P], method)
