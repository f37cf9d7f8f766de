"""A bounded cache of plans, which are made off the event loop."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

from asyncgraph.runtime.pools.threads import ThreadPool
from asyncgraph.session.plan import BasePlan, Request

P = TypeVar("P", bound=BasePlan)


class PlanCache(Generic[P]):
    """Keeps the `size` plans used most recently. A failure is not kept, as the graph may grow."""

    def __init__(self, make: Callable[[Request], P], size: int, pool: ThreadPool) -> None:
        self._make = make
        self._size = size
        self._pool = pool
        self._lock = threading.Lock()
        self._plans: OrderedDict[Request, P] = OrderedDict()
        self._newest = 0  # the id of the last in `_plans`
        self._waiters: dict[Request, list[Future[P]]] = {}

    def get(self, request: Request) -> P | None:
        plan = self._plans.get(request)
        if plan is None:
            return None
        if plan.lease is not None and plan.lease.changed:
            self._drop_stale()
            return None
        if id(plan) != self._newest:  # Most runs repeat the last one, and so need no lock.
            with self._lock:
                if request in self._plans:
                    self._use(request, self._plans[request])
        return plan

    def prepare(self, request: Request) -> Future[P]:
        """Make a plan, once for all who ask meanwhile.

        If they all cancel before its turn comes, it is not made. Once begun it is finished and
        kept, so that callers with short timeouts get it in the end.
        """
        waiter: Future[P] = Future()
        with self._lock:
            if request not in self._waiters:
                self._pool.submit(self._fill, request)
            self._waiters.setdefault(request, []).append(waiter)
        return waiter

    def clear(self) -> None:
        """Drop all plans, and keep none from now on."""
        with self._lock:
            self._size = 0
            self._plans.clear()

    def _use(self, request: Request, plan: P) -> None:
        self._plans[request], self._newest = plan, id(plan)
        self._plans.move_to_end(request)

    def _drop_stale(self) -> None:
        """All of them, as they keep the old values of variables alive."""
        with self._lock:
            for request, plan in list(self._plans.items()):
                if plan.lease is not None and plan.lease.changed:
                    del self._plans[request]

    def _fill(self, request: Request) -> None:
        with self._lock:
            if all(waiter.cancelled() for waiter in self._waiters[request]):
                del self._waiters[request]
                return
        outcome: P | BaseException
        try:
            outcome = self.get(request) or self._make(request)
        except BaseException as error:
            outcome = error
        with self._lock:
            waiters = self._waiters.pop(request)
            if not isinstance(outcome, BaseException):
                self._use(request, outcome)
            while len(self._plans) > self._size:
                self._plans.popitem(last=False)
        for waiter in filter(Future.set_running_or_notify_cancel, waiters):
            if isinstance(outcome, BaseException):
                waiter.set_exception(outcome)
            else:
                waiter.set_result(outcome)
