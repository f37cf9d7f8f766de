"""Admission, on a simulated clock and over sockets. The benchmarks put a real server under load."""

import asyncio
import heapq
import itertools
import math
import random
from collections import deque

import grpc
import pytest

from asyncgraph import errors
from asyncgraph.serving import admission
from asyncgraph.serving.admission import Admission, Deadline
from tests.support.serving import Gate, half_plus_two, predict_request, serving
from tests.support.sweeps import scaled

STATED, UNSTATED = Deadline(5, is_callers=True), Deadline(30, is_callers=False)


class Simulation:
    """A model with `slots` for requests, whose callers leave after `patience` seconds."""

    def __init__(self, monkeypatch, seconds, slots=1, deadline=UNSTATED, patience=math.inf):
        self.now, self.admission = 0.0, Admission("m", 10_000)
        monkeypatch.setattr(admission, "perf_counter", lambda: self.now)
        self.seconds, self.free, self.deadline, self.patience = seconds, slots, deadline, patience
        self.events, self.order, self.line, self.pending = [], itertools.count(), deque(), {}
        self.answers, self.refusals, self.on_answer = [], 0, lambda: None

    def at(self, time, action):
        heapq.heappush(self.events, (time, next(self.order), action))

    def load(self, rate, start, stop):
        gaps = random.Random(0)
        while (start := start + gaps.expovariate(rate)) < stop:
            self.at(start, self.arrive)
        return self

    def run(self):
        while self.events:
            self.now, _, action = heapq.heappop(self.events)
            action()
        return self

    def arrive(self, patience=None):
        request = object()
        try:
            self.admission.admit(request, self.deadline)
        except errors.ResourceExhaustedError:
            self.refusals += 1
            return
        self.pending[request] = self.now
        self.line.append(request)
        if (patience := patience or self.patience) < math.inf:
            self.at(self.now + patience, lambda: self.give_up(request))
        self.start()

    def give_up(self, request):
        if self.pending.pop(request, None) is not None:
            self.admission.note_given_up(request)

    def start(self):
        while self.free and self.line:
            if (request := self.line.popleft()) in self.pending:
                self.free -= 1
                self.at(self.now + self.seconds(), lambda request=request: self.end(request))

    def end(self, request):
        self.free += 1
        if request in self.pending:
            self.answers.append(self.now - self.pending.pop(request))
            self.admission.note_answer(request)
            self.on_answer()
        self.start()


def about(seconds):
    numbers = random.Random(1)
    return lambda: seconds * numbers.uniform(0.7, 1.3)


@pytest.mark.parametrize("overload", [1.3, 3, 10])
@pytest.mark.parametrize("slots", [1, 8])
@pytest.mark.parametrize(
    ("deadline", "patience"),
    [(STATED, 5), (UNSTATED, 5), (UNSTATED, math.inf), (Deadline(0.5, True), 0.5), (UNSTATED, 1)],
)
@pytest.mark.sample(6)
def test_overload_costs_refusals_and_not_answers(monkeypatch, overload, slots, deadline, patience):
    capacity = 20 * slots
    model = Simulation(monkeypatch, about(0.05), slots, deadline, patience)
    model.load(overload * capacity, 0, 30).run()
    assert sum(seconds < 5 for seconds in model.answers) > 0.85 * 30 * capacity


@pytest.mark.parametrize("deadline", [Deadline(15, True), UNSTATED])
def test_a_burst_that_can_be_answered_in_time_is_not_refused(monkeypatch, deadline):
    model = Simulation(monkeypatch, about(0.05), deadline=deadline).load(5, 0, 3)
    assert model.load(500, 3, 3.4).run().refusals == 0
    assert max(model.answers) > 8


def test_callers_that_wait_for_their_answers_are_not_refused(monkeypatch):
    model = Simulation(monkeypatch, about(0.05)).load(1000, 0, 0.1)
    model.on_answer = lambda: model.now < 30 and model.at(model.now + 0.001, model.arrive)
    assert model.run().refusals == 0
    assert max(model.answers) > 4


@pytest.mark.parametrize("seconds", [about(0.05), about(3), random.Random(2).random])
def test_a_model_that_only_waits_takes_a_hundred_times_its_usual_load(monkeypatch, seconds):
    model = Simulation(monkeypatch, seconds, slots=math.inf)
    assert model.load(5, 0, 20).load(500, 20, 26).run().refusals == 0


def test_requests_that_hang_lock_nobody_out(monkeypatch):
    times = itertools.chain([0.05], [1000] * 5, itertools.repeat(0.05))
    model = Simulation(monkeypatch, times.__next__, slots=math.inf)
    assert model.load(1, 0, 100).run().refusals == 0


def test_slow_waits_after_quick_ones_are_no_line(monkeypatch):
    times = itertools.chain([0.01] * 5, itertools.repeat(3))
    model = Simulation(monkeypatch, times.__next__, slots=math.inf)
    assert model.load(20, 0, 10).run().refusals == 0


def test_a_slow_start_locks_nobody_out(monkeypatch):
    times = itertools.chain([1.2] * 2, itertools.repeat(0.2))
    model = Simulation(monkeypatch, times.__next__, math.inf, Deadline(1, is_callers=True))
    assert model.load(40, 0, 10).run().refusals == 0


def test_one_huge_request_does_not_make_a_line_look_normal(monkeypatch):
    times = itertools.chain([4], itertools.repeat(0.05))
    model = Simulation(monkeypatch, times.__next__, patience=5).load(60, 0, 30).run()
    assert len(model.answers) > 0.8 * 26 * 20


def test_impatient_callers_cost_the_others_nothing(monkeypatch):
    model = Simulation(monkeypatch, about(1), slots=math.inf).load(30, 0, 10)
    for time in range(150):
        model.at(time / 15, lambda: model.arrive(patience=0.2))
    assert model.run().refusals == 0


def test_no_work_is_begun_that_cannot_end_in_time_unless_the_model_is_idle(monkeypatch):
    model = Simulation(monkeypatch, lambda: 1.0, deadline=Deadline(0.5, is_callers=True))
    for time in (0, 0.5, 1.1, 3):
        model.at(time, model.arrive)
    assert (len(model.run().answers), model.refusals) == (3, 1)


async def test_both_protocols_state_deadlines_and_are_told_when_to_retry(monkeypatch):
    gate, now = Gate(), [0.0]
    monkeypatch.setattr(admission, "perf_counter", lambda: now[0])
    async with serving(gate.model, timeout=None) as client:
        model = client.service.models["m"].admission
        model.admit("slow", UNSTATED)
        patient = asyncio.create_task(client.post({"inputs": 1}))
        await gate.entered.acquire()
        now[0] = 20.0
        model.note_answer("slow")
        response = await client.http.post(
            "/v1/models/m:predict", json={"inputs": 1}, headers={"Request-Timeout": "10"}
        )
        assert (response.status_code, response.headers["retry-after"]) == (429, "1")
        with pytest.raises(grpc.aio.AioRpcError, match="RESOURCE_EXHAUSTED") as raised:
            await client.predict(predict_request(x=1), timeout=10)
        assert raised.value.trailing_metadata()["retry-after"] == "1"
        without_deadline = asyncio.create_task(client.predict(predict_request(x=1)))
        await gate.entered.acquire()
        gate.opened.set()
        assert [await patient, await without_deadline] == [(200, {"outputs": 1}), {"y": 1}]


@pytest.mark.parametrize(("stated", "status"), [("0.01", 504), ("soon", 400), ("nan", 400)])
async def test_a_request_can_state_a_shorter_timeout(stated, status):
    async with serving(Gate().model) as client:
        assert (await client.post({"inputs": 1}, headers={"request-timeout": stated}))[0] == status


@pytest.mark.one_loop
async def test_thousands_of_grpc_calls_at_once_are_all_answered():
    request, count = predict_request(x=2).SerializeToString(), scaled(2000, 4000)
    async with serving(half_plus_two()) as client:
        answers = await asyncio.gather(*(client.predict(request) for _ in range(count)))
    assert answers == [{"y": 3}] * count
