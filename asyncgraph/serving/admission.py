"""Whether a model can answer one more request in time.

The model is measured from outside, so it makes no difference whether requests wait for a thread,
a node's `limit` or a database. The pace of its answers, times the number of requests that it has,
predicts how long another would take. That counts only once answers are really slower than when the
model is idle, since one that only waits for I/O may take any number at once.

A queue is worth having for a burst, which ends. Under overload it would only stay full, and make
every answer late. So while many requests are refused or given up, it is kept short.
"""

import asyncio
import math
import statistics
from collections import deque
from collections.abc import Hashable
from time import perf_counter
from typing import NamedTuple

from asyncgraph.errors import ResourceExhaustedError
from asyncgraph.runtime.time_slice import runs_waiting_for_turn

MANY_REQUESTS = 256

_SHARE_OF_DEADLINE = 0.8  # The rest is for the error of the prediction.
_BURST_SECONDS = 0.4
_LONG_WAIT = 2.0  # beyond a burst, for a caller that has not said how long it will wait
_SHORT_WAIT = 0.5
_NOTICEABLE_WAIT = 0.1
_PROBE_SECONDS = 1.0
_DECAY = 0.9
_OVERLOADED_SHARE, _MOSTLY_GIVEN_UP_SHARE = 0.25, 0.75
_OVERLOADED_SECONDS = 2.0
_ANSWERS_KEPT, _LAST_KEPT = 16, 5
_PACE_SECONDS, _PACE_ANSWERS = 0.5, 8  # the least over which the pace is measured


class Deadline(NamedTuple):
    seconds: float  # from now
    is_callers: bool  # If it is only the server's, the caller's own may be far shorter.


class _Mark(NamedTuple):
    time: float
    answers: int


class _Load:
    """What has been seen since the model was last idle. Nothing older is trusted."""

    def __init__(self, now: float) -> None:
        self.answers = 0
        self.usual = 0.0  # the seconds of a request that does not wait
        self.answer_times: deque[float] = deque(maxlen=_ANSWERS_KEPT)
        self.last_times: deque[float] = deque(maxlen=_LAST_KEPT)  # of those given up, too
        self.older = self.newer = _Mark(now, 0)
        self.missed = self.given_up = 0.0  # shares of the last ten or so requests
        self.overloaded_until = 0.0
        self.given_up_after = math.inf  # the seconds that the last caller to give up had waited
        self.burst = 0  # how many requests the last burst brought

    def pace(self, now: float) -> float:
        """Seconds from one answer to the next."""
        return (now - self.older.time) / (self.answers - self.older.answers)

    def note_answer(self, now: float, seconds: float, ahead: int) -> None:
        self.answers += 1
        self.answer_times.append(seconds)
        self.last_times.append(seconds)
        # It took at least its share of that time, even if it waited for all that it could have.
        self.usual = max(self.usual, seconds / min(ahead + 1, self.answers))
        self.missed, self.given_up = _DECAY * self.missed, _DECAY * self.given_up
        time, answers = self.newer
        if now - time > _PACE_SECONDS and self.answers - answers >= _PACE_ANSWERS:
            self.older, self.newer = self.newer, _Mark(now, self.answers)
            self.usual = min(self.usual, max(self.answer_times))

    def note_given_up(self, now: float, seconds: float) -> None:
        if not self.answers:
            return
        self.given_up = _DECAY * self.given_up + (1 - _DECAY)
        if self.given_up > _MOSTLY_GIVEN_UP_SHARE:
            self.usual = 0.0  # One huge request may have made a long queue look normal.
        if seconds > max(2 * self.usual, min(self.answer_times)):  # Or no queue was to blame.
            self.given_up_after = seconds
            self.last_times.append(seconds)
            self.note_miss(now)

    def note_miss(self, now: float) -> None:
        self.missed = _DECAY * self.missed + (1 - _DECAY)
        if self.missed > _OVERLOADED_SHARE:
            self.overloaded_until = now + _OVERLOADED_SECONDS


class Admission:
    def __init__(self, model: str, max_pending: int) -> None:
        self._model = model
        self._max_pending = max_pending
        # By request, oldest first: when it was admitted, and how many were ahead of it.
        self._pending: dict[Hashable, tuple[float, int]] = {}
        self._streams: set[Hashable] = set()
        self._load: _Load | None = None  # until a second request comes, which most never see
        self._last_admitted = 0.0

    def __len__(self) -> int:
        return len(self._pending) + len(self._streams)

    @property
    def has_a_few(self) -> bool:
        """Whether a few requests overlap. If many do, they queue for the event loop anyway."""
        return 1 < len(self._pending) < MANY_REQUESTS

    def admit(self, request: Hashable, deadline: Deadline) -> None:
        """Or raise `ResourceExhaustedError`. An idle model always admits."""
        now, ahead = perf_counter(), len(self._pending)
        if ahead + len(self._streams) >= self._max_pending:
            raise self._refusal(f"has {len(self):,} requests pending")
        if not ahead:
            self._load = None
        else:
            self._load = self._load or _Load(self._last_admitted)
            self._check_time(self._load, now, deadline)
        self._pending[request] = now, ahead
        self._last_admitted = now

    def note_answer(self, request: Hashable) -> None:
        now, (admitted, ahead) = perf_counter(), self._pending.pop(request)
        if self._load is not None:
            self._load.note_answer(now, now - admitted, ahead)

    def note_given_up(self, request: Hashable) -> None:
        """Its deadline has passed, or its caller has left."""
        now, (admitted, _) = perf_counter(), self._pending.pop(request)
        if self._load is not None:
            self._load.note_given_up(now, now - admitted)

    def forget(self, request: Hashable) -> None:
        """Its time says nothing of the model's."""
        self._pending.pop(request, None)
        self._streams.discard(request)

    def note_stream(self, request: Hashable) -> None:
        """It lasts as long as its client likes, so it counts only toward `max_pending`."""
        del self._pending[request]
        self._streams.add(request)

    def _check_time(self, load: _Load, now: float, deadline: Deadline) -> None:
        ahead, is_overloaded = len(self._pending), now < load.overloaded_until
        if not is_overloaded and now - next(iter(self._pending.values()))[0] < _BURST_SECONDS:
            load.burst = ahead + 1
        if not load.answers:
            return
        usual, expected = load.usual, (ahead + 1) * load.pace(now)
        if is_overloaded:
            wait = max(min(_SHORT_WAIT, load.given_up_after / 2), 2 * usual)
        elif deadline.is_callers or ahead <= load.burst:
            wait = math.inf
        else:
            wait = max(_LONG_WAIT, 8 * usual)
        is_late = expected > min(usual + wait, _SHARE_OF_DEADLINE * deadline.seconds)
        if not is_late and deadline.seconds >= load.answer_times[-1]:
            return

        lately = statistics.median_low(load.last_times)
        if now - self._last_admitted > max(_PROBE_SECONDS, 2 * lately):
            return  # Requests that hang must not keep the estimate from being corrected.
        has_queue = lately > (usual if is_overloaded else 2 * usual + _NOTICEABLE_WAIT)
        if is_late and has_queue and not _wait_for_the_loop(ahead):
            load.note_miss(now)
            raise self._refusal(f"is overloaded, and would take {expected:.3g} s to answer")
        if deadline.seconds < (least := min(load.answer_times)):
            raise self._refusal(f"takes {least:.3g} s, and the request has less")

    def _refusal(self, complaint: str) -> ResourceExhaustedError:
        return ResourceExhaustedError(f"the model {self._model!r} {complaint}")


def _wait_for_the_loop(requests: int) -> bool:
    """Whether most of them do. Refusals would then only take the loop's time; see `shedding`."""
    return requests > 2 * MANY_REQUESTS and 2 * runs_waiting_for_turn() > requests


class RequestCounter:
    def __init__(self) -> None:
        self.count = 0
        self._emptied: asyncio.Event | None = None  # only while somebody waits

    def enter(self) -> None:
        self.count += 1

    def leave(self) -> None:
        self.count -= 1
        if self._emptied is not None and not self.count:
            self._emptied.set()
            self._emptied = None

    async def until_empty(self) -> None:
        if self.count:
            self._emptied = self._emptied or asyncio.Event()
            await self._emptied.wait()
