"""A bounded cache of plans, which are made off the event loop."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future

from asyncgraph.runtime.pool import ThreadPool, uncancellable_future
from asyncgraph.session.plan import Plan, Request


class PlanCache:
    """Keeps the `size` plans used most recently. A failure is not kept, as the graph may grow."""

    def __init__(self, make: Callable[[Request], Plan], size: int, pool: ThreadPool) -> None:
        self._make = make
        self._size = size
        self._pool = pool
        self._lock = threading.Lock()
        self._plans: OrderedDict[Request, Plan] = OrderedDict()
        self._in_progress: dict[Request, Future[Plan]] = {}

    def get(self, request: Request) -> Plan | None:
        with self._lock:
            plan = self._plans.get(request)
            if plan is not None:
                self._plans.move_to_end(request)
            return plan

    def prepare(self, request: Request) -> Future[Plan]:
        """Make a plan, once for all who ask meanwhile. It is finished even if they all give up."""
        with self._lock:
            future = self._in_progress.get(request)
            if future is None:
                future = uncancellable_future()
                self._pool.submit(self._fill, request, future)
                self._in_progress[request] = future
            return future

    def clear(self) -> None:
        """Drop all plans, and keep none from now on."""
        with self._lock:
            self._size = 0
            self._plans.clear()

    def _fill(self, request: Request, future: Future[Plan]) -> None:
        try:
            plan = self.get(request) or self._make(request)
        except BaseException as error:
            with self._lock:
                del self._in_progress[request]
            future.set_exception(error)
            return
        with self._lock:
            del self._in_progress[request]
            self._plans[request] = plan
            while len(self._plans) > self._size:
                self._plans.popitem(last=False)
        future.set_result(plan)
