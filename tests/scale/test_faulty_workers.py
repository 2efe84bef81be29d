"""Executors that lag, break or never answer. A stand-in settles each future as a test says."""

from concurrent.futures import Executor, Future
from concurrent.futures.process import BrokenProcessPool

import pytest

from necker.runtime import executors
from necker.runtime.budget import Budget


class Scripted(Executor):
    """Each task meets the next fate: a result, an error, "cancel", or None for silence."""

    def __init__(self, *fates):
        self.fates, self.futures = iter(fates), []

    def submit(self, *_):
        future, fate = Future(), next(self.fates)
        if isinstance(fate, Exception):
            future.set_exception(fate)
        elif fate == "cancel":
            future.cancel()
        elif fate is not None:
            future.set_result(fate)
        self.futures.append(future)
        return future


def rounds(executor, budget, *counts):
    budget.executor, budget.workers = executor, 2
    with executors.workers_for("model", budget) as workers:
        return [workers.map(print, range(count)) for count in counts]


def test_queued_tasks_are_dropped_once_time_is_up():
    executor = Scripted(1, 2, None, None)
    assert rounds(executor, Budget(1e-9), 4) == [[1, 2, None, None]]
    assert executor.futures[-1].cancelled()


def test_silent_workers_are_given_up(monkeypatch):
    budget = Budget(1e-9, workers=2, executor=Scripted(1, None))
    with executors.workers_for("model", budget) as workers:
        assert workers.map(print, [0]) == [1]
        monkeypatch.setattr(executors, "_GRACE_SECONDS", 0.0)
        assert workers.map(print, [0]) == [None] and budget.stopped == "seconds"
    with pytest.raises(ValueError, match="no worker answered in time"):
        rounds(Scripted(None), Budget(1e-9), 1)


@pytest.mark.parametrize("fate", [BrokenProcessPool(), "cancel"])
def test_lost_workers_are_one_line(fate):
    with pytest.raises(ValueError, match=r"^the workers were lost .* memory$"):
        rounds(Scripted(None, fate), Budget(), 2)


def test_a_cluster_with_no_workers_left_is_given_up(monkeypatch):
    monkeypatch.setattr(executors, "_ROLL_CALL_SECONDS", 0.0)
    monkeypatch.setattr(executors, "_DESERTED_SECONDS", 0.1)
    calls = iter([True, False, True])
    workers = executors._Remote(Scripted(None), "", Budget(), manned=lambda: next(calls, False))
    with pytest.raises(executors.WorkersLostError):
        workers.map(print, [0])
    assert next(calls, None) is None


def test_a_failed_task_does_not_wait_for_the_others():
    with pytest.raises(ZeroDivisionError):
        rounds(Scripted(None, ZeroDivisionError()), Budget(), 2)


def test_a_pool_broken_by_ctrl_c_keeps_what_was_done():
    budget = Budget()
    budget.stop("interrupted")
    assert rounds(Scripted(1, BrokenProcessPool()), budget, 2) == [[1, None]]
