"""Time limits, progress and threads, on a clock that the tests wind by hand."""

import signal
import threading
from types import SimpleNamespace

import pytest

from necker.runtime import budget
from necker.runtime.budget import Budget, Pace
from necker.runtime.threads import share_out


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(budget, "working_time", lambda: clock.now)
    return clock


def sizes_of_slices(budget, clock, count, seconds_per_step=1e-5):
    sizes = []
    for part in Pace(budget, work=20_000).slices(count):
        assert part.start == sum(sizes)
        sizes.append(part.stop - part.start)
        clock.now += sizes[-1] * seconds_per_step
    return sizes


def test_slices_cover_the_run_and_grow_to_a_twentieth_of_a_second(clock):
    reports = []
    sizes = sizes_of_slices(Budget(report=lambda: reports.append(clock.now)), clock, 100_000)
    assert sum(sizes) == 100_000
    assert sizes[0] < 100 and 4000 < max(sizes) <= 5000
    assert 9 <= len(reports) <= 20


def test_a_time_limit_is_passed_by_one_step_at_most(clock):
    budget = Budget(0.3)
    sizes_of_slices(budget, clock, 10**9)
    assert budget.stopped == "seconds"
    assert 0.3 <= clock.now < 0.3 + 2e-5


def test_a_report_may_interrupt(clock):
    def report():
        raise KeyboardInterrupt

    budget = Budget(report=report)
    assert sum(sizes_of_slices(budget, clock, 10**9)) < 20_000
    assert budget.stopped == "interrupted"


@pytest.mark.parametrize("seconds", [0, -1, float("nan")])
def test_a_time_limit_must_be_positive(seconds):
    with pytest.raises(ValueError, match="seconds must be above zero"):
        Budget(seconds)


def test_a_first_ctrl_c_is_noted_and_a_second_raises():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with Budget() as budget:
            signal.raise_signal(signal.SIGINT)
            assert not budget.running()
            with pytest.raises(KeyboardInterrupt):
                signal.raise_signal(signal.SIGINT)
    finally:
        signal.signal(signal.SIGINT, previous)


def test_a_watch_works_outside_the_main_thread():
    def work(_):
        meeting.wait()
        with Budget() as budget:
            return budget.running()

    meeting = threading.Barrier(2, timeout=600)
    assert share_out(work, range(2), 2, Budget()) == [True, True]


@pytest.mark.parametrize("threads", [1, 2, 9])
def test_results_come_in_order(threads):
    assert share_out(str, range(500), threads, Budget()) == list(map(str, range(500)))


@pytest.mark.parametrize("failing", [0, 1])
def test_a_failure_stops_the_other_threads_and_is_raised(failing):
    def work(task):
        if task == failing:
            raise LookupError
        while budget.running():
            pass

    budget = Budget()
    with pytest.raises(LookupError):
        share_out(work, range(2), 2, budget)
