"""Whether a model can answer one more request in time.

The model is measured from outside, so it makes no difference whether requests wait for a thread,
a node's `limit` or a database. The pace of its answers, times the number of requests that it has,
predicts how long another would take. That counts only once answers are really slower than when the
model is idle, since one that only waits for I/O may take any number at once.

A line is worth having for a burst, which ends. Under overload it would only stay full, and make
every answer late. So while many requests are refused or given up, it is kept short.
"""

import math
import statistics
from collections import deque
from collections.abc import Hashable
from time import perf_counter
from typing import NamedTuple

from asyncgraph.errors import ResourceExhaustedError

_SHARE_OF_DEADLINE = 0.8  # The rest is for the error of the prediction.
_BURST_SECONDS = 0.4
_LONG_WAIT = 2.0  # beyond a burst, for a caller that has not said how long it will wait
_SHORT_WAIT = 0.5
_NOTICEABLE_WAIT = 0.1
_PROBE_SECONDS = 1.0
_OVERLOADED_SHARE = 0.25  # of the last ten or so requests
_OVERLOADED_SECONDS = 2.0
_SAMPLES = 5
_PACE_SECONDS, _PACE_ANSWERS = 0.5, 8  # the least over which the pace is measured


class Deadline(NamedTuple):
    seconds: float  # from now
    is_callers: bool  # If it is only the server's, the caller's own may be far shorter.


class _Mark(NamedTuple):
    time: float
    answers: int


class Admission:
    # Of the time since the model was last idle
    _older: _Mark
    _newer: _Mark
    _missed: float  # the share of requests that were refused or given up
    _overloaded_until: float
    _patience: float  # of the last caller who gave up
    _burst: int  # how many requests the last burst brought

    def __init__(self, model: str, max_pending: int) -> None:
        self._model = model
        self._max_pending = max_pending
        # By request, oldest first: when it was admitted, and how many were ahead of it.
        self._pending: dict[Hashable, tuple[float, int]] = {}
        self._unhindered: deque[float] = deque(maxlen=_SAMPLES)  # the times of those with no line
        self._recent: deque[float] = deque(maxlen=_SAMPLES)
        self._answers = 0
        self._last_admitted = 0.0
        self._forget_load(0.0)

    def __len__(self) -> int:
        return len(self._pending)

    def admit(self, request: Hashable, deadline: Deadline) -> None:
        """Or raise `ResourceExhaustedError`. An idle model always admits."""
        now, ahead = perf_counter(), len(self._pending)
        if not ahead:
            self._forget_load(now)
        elif ahead >= self._max_pending:
            raise self._refusal(f"has {ahead:,} requests pending")
        else:
            self._check_time(now, ahead, deadline)
        self._pending[request] = now, ahead
        self._last_admitted = now

    def note_answer(self, request: Hashable) -> None:
        now, (admitted, ahead) = perf_counter(), self._pending.pop(request)
        self._recent.append(now - admitted)
        if ahead < 2:
            self._unhindered.append(now - admitted)
        self._missed *= 0.9
        self._answers += 1
        time, answers = self._newer
        if now - time > _PACE_SECONDS and self._answers - answers >= _PACE_ANSWERS:
            self._older, self._newer = self._newer, _Mark(now, self._answers)

    def note_given_up(self, request: Hashable) -> None:
        """Its deadline has passed, or its caller has left."""
        self._patience = perf_counter() - self._pending.pop(request)[0]
        self._recent.append(self._patience)
        self._note_miss()

    def note_failure(self, request: Hashable) -> None:
        """Its time says nothing, as most failures are quick."""
        del self._pending[request]

    def _forget_load(self, now: float) -> None:
        self._recent.clear()
        self._older = self._newer = _Mark(now, self._answers)
        self._missed = self._overloaded_until = 0.0
        self._patience = math.inf
        self._burst = 0

    def _note_miss(self) -> None:
        self._missed = 0.9 * self._missed + 0.1
        if self._missed > _OVERLOADED_SHARE:
            self._overloaded_until = perf_counter() + _OVERLOADED_SECONDS

    def _check_time(self, now: float, ahead: int, deadline: Deadline) -> None:
        is_overloaded = now < self._overloaded_until
        if not is_overloaded and now - next(iter(self._pending.values()))[0] < _BURST_SECONDS:
            self._burst = ahead + 1
        if not (self._unhindered or is_overloaded):
            return
        pace = (now - self._older.time) / max(self._answers - self._older.answers, 1)
        expected = (ahead + 1) * pace
        is_too_soon = deadline.seconds < min(self._unhindered, default=0.0)
        is_surely_fine = expected < min(_LONG_WAIT, _SHARE_OF_DEADLINE * deadline.seconds)
        if is_surely_fine and not (is_overloaded or is_too_soon):
            return

        usual, lately = _median(self._unhindered), _median(self._recent)
        if now - self._last_admitted > max(_PROBE_SECONDS, 2 * lately):
            return  # Requests that hang must not keep the estimate from being corrected.
        if is_too_soon:
            raise self._refusal(f"takes {usual:.3g} s, and the request has less")
        if is_overloaded:
            wait = max(min(_SHORT_WAIT, self._patience / 2), 2 * usual)
        elif deadline.is_callers or ahead <= self._burst:
            wait = math.inf
        else:
            wait = max(_LONG_WAIT, 8 * usual)
        allowed = min(usual + wait, _SHARE_OF_DEADLINE * deadline.seconds)
        has_line = lately > 2 * usual + _NOTICEABLE_WAIT or (is_overloaded and lately > usual)
        if expected > allowed and has_line:
            self._note_miss()
            raise self._refusal(f"is overloaded, and would take {expected:.3g} s to answer")

    def _refusal(self, complaint: str) -> ResourceExhaustedError:
        return ResourceExhaustedError(f"the model {self._model!r} {complaint}")


def _median(times: deque[float]) -> float:
    return statistics.median_low(times) if times else 0.0
