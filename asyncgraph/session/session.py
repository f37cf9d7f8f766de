"""The session."""

import asyncio
import contextlib
import functools
import weakref
from collections.abc import AsyncIterator, Hashable, Iterable, Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import AbstractAsyncContextManager
from time import perf_counter
from typing import Any, NamedTuple, Self, TypedDict

import anyio
import anyio.lowlevel

from asyncgraph import errors
from asyncgraph.backends.python.backend import PythonProgram
from asyncgraph.devices import full_device_names, parse_device
from asyncgraph.formats.checkpoint.writer import pieces_of, write_on_thread
from asyncgraph.graph.backend import DEFAULT_BACKEND, find_backend
from asyncgraph.graph.file_access import FileAccess, PathLike, Places
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node
from asyncgraph.graph.node_errors import is_end_of_queue
from asyncgraph.graph.tensor import Tensor
from asyncgraph.ops.state.variables import assign_together, read_together
from asyncgraph.reports.metadata import RunMetadata
from asyncgraph.runtime.event_loop import wait_shielded
from asyncgraph.runtime.executor.execute import execute
from asyncgraph.runtime.executor.run import Run
from asyncgraph.runtime.machine import return_free_memory, usable_cores
from asyncgraph.runtime.pools.threads import uncancellable_future
from asyncgraph.runtime.programs import LoadedProgram
from asyncgraph.runtime.rendezvous import Rendezvous
from asyncgraph.runtime.run_memory import MemoryBusyError
from asyncgraph.runtime.session_resources import SessionResources
from asyncgraph.session.compiler import PlanOptions
from asyncgraph.session.constants import ConstantVariables
from asyncgraph.session.feeds import UnlikelyShapeError, by_key, convert_feeds
from asyncgraph.session.fetches import copy_shared, flatten, key_of, shared_positions, unflatten
from asyncgraph.session.plan import Plan, Request
from asyncgraph.session.plan_cache import PlanCache
from asyncgraph.session.queues import Queue
from asyncgraph.session.run_types import Feeds, Fetches, async_run
from asyncgraph.session.runners import QueueRunner, running
from asyncgraph.session.variables import read_values, take_over, variables_of
from asyncgraph.values import MAX_INLINE_WORK


class RunInFlight(NamedTuple):
    fetches: tuple[str, ...]
    seconds: float  # since it began
    activities: tuple[str, ...]  # its loops and waiting nodes, one line each


class SessionOptions(TypedDict, total=False):
    """`Session`'s keywords, for those who pass them on."""

    optimize: bool
    backend: str
    threads: int | None
    max_plans: int
    max_iterations: int | None
    max_run_bytes: int | None
    devices: int | Iterable[str]
    strict_placement: bool
    readable: Places
    writable: Places
    constant_variables: bool


class Session:
    """Runs parts of a graph, any number at once, and holds the graph's variables.

    With `optimize=False` every node is run as it stands. Otherwise the graph is simplified, and
    `backend` runs what can be fused: by default ONNX Runtime where that is quicker, and otherwise
    NumPy. Heavy work takes at most `threads` threads, by default one per core that the container
    may use. The last `max_plans` combinations of feeds and fetches stay planned. A run fails if a
    loop goes round more than `max_iterations` times, or before its tensors would take more than
    `max_run_bytes`. Nodes may be added to the graph at any time.

    `devices` is a number of CPU devices, or their names. A node that asks for another device falls
    back to one of those, unless `strict_placement`. Nodes can touch only the files and folders
    that are `readable` or `writable`.

    With `constant_variables`, a run that never waits is planned with the values of the variables
    that it only reads as constants, and is planned again once one of them has changed.
    """

    def __init__(
        self,
        graph: Graph,
        *,
        optimize: bool = True,
        backend: str = DEFAULT_BACKEND,
        threads: int | None = None,
        max_plans: int = 64,
        max_iterations: int | None = None,
        max_run_bytes: int | None = None,
        devices: int | Iterable[str] = 1,
        strict_placement: bool = False,
        readable: Places = (),
        writable: Places = (),
        constant_variables: bool = False,
    ) -> None:
        check_options(graph, backend, threads, max_plans, max_iterations)
        if max_run_bytes is not None and not max_run_bytes >= 1:
            raise errors.InvalidArgumentError("`max_run_bytes` must be at least 1")
        self.graph = graph
        self.devices = full_device_names(devices)
        for name in self.devices:
            if parse_device(name).type != "CPU":
                raise errors.InvalidArgumentError(
                    f"{name} is not a CPU, and only those are supported"
                )
        files = FileAccess(readable, writable)
        threads = threads or usable_cores()
        self._resources = SessionResources(
            threads, max_iterations, self.devices, files, max_run_bytes
        )
        self._constants = ConstantVariables(self._resources)
        options = PlanOptions(
            backend if optimize else None,
            self.devices,
            strict_placement,
            self._constants if constant_variables else None,
        )
        make_plan = functools.partial(Plan, graph, options, self._resources)
        self._plans = PlanCache(make_plan, max_plans, self._resources.planners)
        self._runs: dict[Run, Request] = {}
        self._runs_ended: Future[None] | None = None  # set by `close`
        weakref.finalize(self, self._resources.close)

    @async_run
    async def run(
        self,
        fetches: Fetches,
        feeds: Feeds | None = None,
        *,
        timeout: float | None = None,
        rendezvous: Rendezvous | None = None,
        metadata: RunMetadata | None = None,
    ) -> Any:
        """Compute `fetches`, and give their values in the same nesting of lists, tuples and dicts.

        A tensor or a name such as `"y:0"` gives a NumPy array or scalar that is the caller's to
        change. A node or a name such as `"y"` is run, and gives `None`. `feeds` gives values to
        placeholders, or overrides any other tensor; do not change a fed array during the run.

        `timeout` is in seconds, and covers planning too. After a timeout, an error or a
        cancellation, no node of the run is still waiting and no variable will change, though a
        kernel that had begun on a thread runs to its end. A `rendezvous` is aborted in each case.

        `metadata` is filled in with the time and memory that each node took.
        """
        graph = self.graph
        fed = {} if feeds is None else by_key(feeds, graph)
        request = (tuple(flatten(fetches, graph, [])), frozenset(fed), True)
        # A run that holds memory may not wait for more. It gives all back, waits, and starts over.
        reserved = 0
        while True:
            run = Run(self._resources, timeout, rendezvous, metadata)
            self._runs[run] = request
            try:
                self._resources.require_open()  # again, in case another thread has just closed it
                if reserved and (memory := run.count_memory()):
                    await run.wait_for(memory.request(reserved))
                while True:
                    plan = self._plans.get(request) or await self._new_plan(request, run)
                    # A cheap run never waits, so would not notice a cancelled scope.
                    if plan.is_stateful:
                        await anyio.lowlevel.checkpoint_if_cancelled()
                    if run.should_yield():
                        await run.wait(run.time_slice.join_line())
                    try:
                        arguments = convert_feeds(plan.feeds, fed, MAX_INLINE_WORK)
                        if arguments is None:
                            arguments = await run.wait_for(
                                run.offload(convert_feeds, plan.feeds, fed)
                            )
                            assert arguments is not None
                    except UnlikelyShapeError:
                        request = (*request[:2], False)
                        continue
                    if plan.lease is None or not plan.lease.changed:  # It may have, during a wait.
                        break
                # Measurements should not depend on how often these shapes were seen before.
                if plan.variants is None or metadata is not None:
                    layout, constants = plan.general
                else:
                    layout, constants = plan.variants.choose(arguments)
                arguments += constants
                values = plan.fetched(await execute(layout, arguments, run))
                if shared := shared_positions(values):
                    await copy_shared(values, shared, run)
                return unflatten(fetches, iter(values))
            except BaseException as error:
                await run.unwind(error)
                is_private = rendezvous is None and metadata is None
                if not (type(error) is MemoryBusyError and is_private and plan.can_start_over):
                    raise
                assert run.memory is not None
                timeout, reserved = run.seconds_left, run.memory.bytes_for_next_try
            finally:
                run.finish()
                del self._runs[run]
                if self._runs_ended is not None:
                    self._report_if_runs_ended()

    async def stream(
        self, fetches: Fetches, feeds: Feeds | None = None, *, timeout: float | None = None
    ) -> AsyncIterator[Any]:
        """The results of one run after another, until one finds its queue closed and empty.

        A run starts only when its result is asked for, so a slow consumer holds the producers
        back and leaving early loses nothing. `timeout` applies to each run.
        """
        while True:
            try:
                result = await self.run(fetches, feeds, timeout=timeout)
            except errors.OutOfRangeError as error:
                if is_end_of_queue(error):
                    return
                raise
            yield result

    async def queue(self, queue: Tensor | str) -> Queue:
        """The application's end of one of the graph's queues."""
        return Queue(await self.run(self.graph.tensor(queue) if isinstance(queue, str) else queue))

    def queue_runners(self, runners: Iterable[QueueRunner]) -> AbstractAsyncContextManager[None]:
        """Keep filling queues in the background, for the length of an `async with` block."""
        return running(self.run, list(runners))

    async def save(self, prefix: PathLike) -> None:
        """Write the variables to a checkpoint, under their names. Each must have a value.

        Any checkpoint there is replaced only once the new one is whole. A save that is cancelled
        may still complete.
        """
        resources = self._resources
        resources.require_open()
        variables = await resources.planners.call(variables_of, self.graph, resources)
        values = dict(zip(variables, read_together(list(variables.values())), strict=True))
        # Not on a planner, as it may wait long for its turn.
        call = resources.function_threads.call
        await write_on_thread(
            call, prefix, pieces_of(values), lambda: resources.refusal is not None
        )

    async def restore(self, prefix: PathLike) -> None:
        """Set all the variables from a checkpoint, by name, or none of them if one does not fit."""
        self._resources.require_open()
        variables = await self._resources.planners.call(variables_of, self.graph, self._resources)
        assign_together(await self._resources.function_threads.call(read_values, variables, prefix))
        self._constants.note_restore()

    def runs_in_flight(self) -> list[RunInFlight]:
        """What each run that has not ended is for, and what it is waiting on; oldest first."""
        return [
            RunInFlight(
                tuple(key.name if isinstance(key, Node) else str(key) for key in fetches),
                perf_counter() - run.started,
                tuple(run.describe()),
            )
            for run, (fetches, _, _) in list(self._runs.items())
        ]

    async def prepare(self, fetches: Fetches, feeds: Iterable[Tensor | str] | None = None) -> None:
        """Do now what would slow down the first run with these fetches and these tensors fed.

        That is planning it, and loading its heavy regions into ONNX Runtime. No node is run.
        """
        resources = self._resources
        for loaded in (await programs_of(self, fetches, feeds or ())).values():
            if isinstance(loaded.program, PythonProgram):
                for callee in loaded.program.callees.values():
                    await resources.planners.call(callee.prepare, resources.budget.threads)

    async def source(self, fetches: Fetches, feeds: Iterable[Tensor | str] = ()) -> str:
        """The code that is generated for a run with these fetches and these tensors fed."""
        programs = (await programs_of(self, fetches, feeds)).items()
        parts = (f"# {node.name!a}\n{each.program.source}" for node, each in programs)
        return await self._resources.planners.call("\n".join, parts)

    async def close(self, *, timeout: float = 2.0) -> None:
        """Refuse new runs, fail those in flight with `errors.CancelledError`, and free everything.

        Waits up to `timeout` seconds for runs and threads to end, even if it is cancelled
        meanwhile. A kernel that is still stuck then is left on a daemon thread.
        """
        if self._resources.is_inherited:
            return
        self._resources.refusal = "the session is closed"
        if self._runs_ended is None:
            self._runs_ended = uncancellable_future()
        for run in list(self._runs):
            run.fail_from_any_thread(errors.CancelledError("the session was closed"))
        self._report_if_runs_ended()
        self._plans.clear()
        ending = self._resources.close()
        try:
            await wait_shielded([self._runs_ended, *ending], timeout)
        finally:
            for ended, thread in ending.items():
                if thread is not None and ended.done():
                    thread.join()
            self._resources.processes.join_if_ended()
            if all(ended.done() for ended in [self._runs_ended, *ending]):
                self._resources.programs.tear_down()
                return_free_memory()

    async def __aenter__(self) -> Self:
        self._resources.require_open()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def _new_plan(self, request: Request, run: Run) -> Plan:
        anyio.CancelScope()  # The first one imports much; better now than when a deadline passes.
        planning = asyncio.wrap_future(self._plans.prepare(request))
        return await run.wait_for(planning, "its plan is being made")

    def _report_if_runs_ended(self) -> None:
        assert self._runs_ended is not None
        if not self._runs:
            with contextlib.suppress(InvalidStateError):  # It was reported already.
                self._runs_ended.set_result(None)


# For asyncgraph's own layers, which see more of a session than its users do


def resources_of(session: Session) -> SessionResources:
    return session._resources


async def programs_of(
    session: Session, fetches: Fetches, feeds: Iterable[Tensor | str] = ()
) -> Mapping[Node, LoadedProgram]:
    """Plan a run with these fetches and these tensors fed, and give its programs by fused node."""
    session._resources.require_open()
    fed = frozenset(key_of(key, session.graph) for key in feeds)
    request = (tuple(flatten(fetches, session.graph, [])), fed, True)
    plan = session._plans.get(request) or await asyncio.wrap_future(session._plans.prepare(request))
    return plan.general.layout.programs


def restore_from(state: Mapping[Hashable, Any], session: Session) -> None:
    """Give `session` the variables and tables that were restored in another of its graph."""
    session._resources.require_open()
    take_over(state, session._resources)
    session._constants.note_restore()


def check_options(
    graph: Graph, backend: str, threads: int | None, max_plans: int, max_iterations: int | None
) -> None:
    if not isinstance(graph, Graph):
        raise errors.InvalidArgumentError(f"{graph!r} is not a Graph; see `load_graph`")
    if (threads is not None and threads < 1) or max_plans < 1:
        raise errors.InvalidArgumentError("`threads` and `max_plans` must be at least 1")
    if max_iterations is not None and max_iterations < 0:
        raise errors.InvalidArgumentError("`max_iterations` cannot be negative")
    find_backend(backend)
