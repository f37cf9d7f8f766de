"""Gunicorn, to start the workers, to replace one that dies or hangs, and to stop them all.

The first signal to stop reaches the workers as SIGTERM, and a second one as SIGQUIT.
"""

import logging
import math
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TypeAlias

from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter
from gunicorn.glogging import Logger
from gunicorn.workers.base import Worker

from asyncgraph.runtime.machine import share_machine
from asyncgraph.serving.workers.group import WorkerGroup

# What a worker does. It also gets a function to call, to show that it is alive.
Work: TypeAlias = Callable[[WorkerGroup, Callable[[], None]], None]

_HUNG_SECONDS = 120
_CLOSING_SECONDS = 15  # after the drain, before a worker is killed


def supervise(
    work: Work,
    count: int,
    listener: socket.socket | None,
    *,
    drain_seconds: float,
    stop_signals: Collection[int],
) -> None:
    """It exits the process. SIGHUP asks for a reload, unless it is one of `stop_signals`."""
    share_machine(count)
    group = WorkerGroup(count, listener, Path(tempfile.mkdtemp(prefix="asyncgraph-")))
    try:
        _Arbiter(_Application(work, group, drain_seconds), stop_signals).run()
    finally:
        if os.getpid() == group.supervisor:  # A worker is forked in there, and leaves this way too.
            group.remove_folder()


class _Application(BaseApplication):  # type: ignore[misc]
    def __init__(self, work: Work, group: WorkerGroup, drain_seconds: float) -> None:
        self.work = work
        self.group = group
        self._drain_seconds = drain_seconds
        self._has_failed = False
        super().__init__()

    def load_config(self) -> None:
        settings = {
            "bind": [],  # The group has its listener already.
            "workers": len(self.group.slots),
            "worker_class": _Worker,
            "logger_class": _Logger,
            "timeout": _HUNG_SECONDS,
            "graceful_timeout": math.ceil(min(self._drain_seconds, 1e6)) + _CLOSING_SECONDS,
            "control_socket_disable": True,
            "pre_fork": self._give_slot,
            "child_exit": self._note_exit,
            "on_exit": self._exit,
        }
        for key, value in settings.items():
            self.cfg.set(key, value)

    def load(self) -> Work:
        return self.work

    def _give_slot(self, arbiter: "_Arbiter", worker: "_Worker") -> None:
        taken = {each.index for each in arbiter.WORKERS.values()}
        worker.index = min(set(range(len(self.group.slots))) - taken)

    def _note_exit(self, arbiter: "_Arbiter", worker: "_Worker") -> None:
        slot = self.group.slots[worker.index]
        slot.is_started = slot.is_ready = slot.connections = 0
        if not (self.group.has_served or arbiter.is_stopping):  # Another would fail as well.
            self._has_failed, arbiter.num_workers = True, 0
            arbiter.stop_soon()

    def _exit(self, arbiter: "_Arbiter") -> None:
        if self._has_failed:
            sys.exit(1)


class _Arbiter(Arbiter):  # type: ignore[misc]
    is_stopping = False

    def __init__(self, application: _Application, stop_signals: Collection[int]) -> None:
        super().__init__(application)
        self._stop_signals = stop_signals

    def signal(self, number: int, frame: object) -> None:
        """Gunicorn's other signals would change the number of workers, or start another server."""
        if number in self._stop_signals:
            self.stop_soon()
        elif number == signal.SIGHUP:
            self.app.group.common.reloads_asked += 1
        elif number == signal.SIGQUIT:
            self.is_stopping = True
            super().signal(number, frame)

    def stop_soon(self) -> None:
        number = signal.SIGQUIT if self.is_stopping else signal.SIGTERM
        self.is_stopping = True
        super().signal(number, None)


class _Worker(Worker):  # type: ignore[misc]
    index: int

    def init_signals(self) -> None:
        super().init_signals()
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGTERM, signal.SIGQUIT):  # There is nothing to drain yet.
            signal.signal(number, lambda *_: sys.exit())
        for number in (signal.SIGINT, signal.SIGHUP):  # A terminal sends these to each process.
            signal.signal(number, lambda *_: None)

    def run(self) -> None:
        self.app.group.index = self.index
        self.app.work(self.app.group, self.notify)


class _Logger(Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        """Its records go where ours do."""
        self.error_log.propagate = True
        self.error_log.setLevel(max(logging.WARNING, logging.getLogger().level))
