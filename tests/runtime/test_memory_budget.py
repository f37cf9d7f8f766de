"""The line for memory, and how much there is."""

import pytest

from asyncgraph.runtime import machine, memory_budget
from asyncgraph.runtime.memory_budget import ContainerBudget, MemoryBudget
from tests.support.memory_models import MIB


class Line:
    """Of its 1,600 bytes, 200 are kept for runs of up to 100."""

    def __init__(self):
        self.budget, self.served = MemoryBudget(1600), []

    def join(self, run, size):
        self.budget.queue_for_turn(run, size, lambda: self.served.append(run))


def test_large_runs_are_served_in_order_of_arrival():
    line = Line()
    assert line.budget.take("a", 1000)
    line.join("b", 1400)
    assert not line.budget.take("c", 200)  # though it would fit
    line.join("c", 200)
    assert line.served == []
    line.budget.leave("a")
    assert line.served == ["b"]
    line.budget.leave("b")
    assert line.served == ["b", "c"]


def test_a_run_that_leaves_the_line_lets_the_next_one_in():
    line = Line()
    assert line.budget.take("a", 1000)
    line.join("b", 1400)
    line.join("c", 200)
    line.budget.leave("b")
    assert (line.served, line.budget.held, line.budget.waiting) == (["c"], 1200, 0)


def test_small_runs_pass_a_huge_one_but_cannot_keep_it_out():
    line = Line()
    assert line.budget.take("a", 500)
    line.join("huge", 1400)
    assert line.budget.take("x", 100)
    assert line.budget.take("y", 100)
    assert not line.budget.take("z", 100)
    line.budget.leave("a")
    assert line.served == ["huge"]


def test_large_runs_leave_room_for_small_ones_which_may_use_it_all():
    budget = MemoryBudget(1600)
    assert budget.take("a", 1300)
    assert not budget.take("b", 200)
    assert [budget.take(run, 100) for run in "wxyz"] == [True, True, True, False]


def test_a_run_that_has_had_its_turn_grows_ahead_of_the_line():
    line = Line()
    assert line.budget.take("a", 500)
    line.join("b", 1400)
    assert line.budget.take("a", 900)
    assert line.budget.held == 900


def test_a_servers_budget_follows_what_its_models_take(monkeypatch):
    resident = 200 * MIB
    monkeypatch.setattr(machine, "usable_memory", lambda: 1000 * MIB)
    monkeypatch.setattr(machine, "resident_memory", lambda: resident)
    monkeypatch.setattr(memory_budget, "_MEASURING_SECONDS", -1)
    budget = ContainerBudget()
    assert budget.total == 400 * MIB
    assert budget.take("a", 100 * MIB)
    assert budget.total == 400 * MIB  # before the run has touched its memory
    resident = 300 * MIB
    assert budget.total == 400 * MIB
    resident = 700 * MIB  # Another version is loaded.
    assert budget.total == 200 * MIB
    budget.leave("a")
    resident = 100 * MIB
    assert budget.total == 450 * MIB
    assert ContainerBudget(max_run_bytes=800 * MIB).most_for_one >= 800 * MIB


@pytest.mark.parametrize(
    ("groups", "files", "mebibytes"),
    [
        ("0::/a/b", {"a/b/memory.max": 64 * MIB}, 64),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 32 * MIB}, 32),
        ("5:cpu:/x\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 16 * MIB}, 16),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 9223372036854771712}, None),
        ("0::/", {"memory.max": "max"}, None),
    ],
)
def test_usable_memory_is_the_containers_or_else_the_machines(tmp_path, groups, files, mebibytes):
    physical = machine.usable_memory(tmp_path)
    named = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": groups, **named}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert machine.usable_memory(tmp_path) == (mebibytes * MIB if mebibytes else physical)
