"""Executors that lag, break or never answer. A stand-in settles each future as a test says."""

from concurrent.futures import Executor, Future
from concurrent.futures.process import BrokenProcessPool

import pytest

from necker.engine import executors
from necker.engine.pacing import Watch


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


def rounds(executor, watch, *counts):
    with executors.workers_for("model", executor, 2, watch) as workers:
        return [workers.map(print, range(count)) for count in counts]


def test_queued_tasks_are_dropped_once_time_is_up():
    executor = Scripted(1, 2, None, None)
    assert rounds(executor, Watch(1e-9), 4) == [[1, 2, None, None]]
    assert executor.futures[-1].cancelled()


def test_silent_workers_are_given_up(monkeypatch):
    watch = Watch(1e-9)
    with executors.workers_for("model", Scripted(1, None), 2, watch) as workers:
        assert workers.map(print, [0]) == [1]
        monkeypatch.setattr(executors, "_GRACE_SECONDS", 0.0)
        assert workers.map(print, [0]) == [None] and watch.stopped == "seconds"
    with pytest.raises(ValueError, match="no worker answered in time"):
        rounds(Scripted(None), Watch(1e-9), 1)


@pytest.mark.parametrize("fate", [BrokenProcessPool(), "cancel"])
def test_lost_workers_are_one_line(fate):
    with pytest.raises(ValueError, match=r"^the workers were lost .* memory$"):
        rounds(Scripted(None, fate), Watch(), 2)


def test_a_cluster_with_no_workers_left_is_given_up(monkeypatch):
    monkeypatch.setattr(executors, "_ROLL_CALL_SECONDS", 0.0)
    monkeypatch.setattr(executors, "_DESERTED_SECONDS", 0.1)
    calls = iter([True, False, True])
    workers = executors._Remote(Scripted(None), "", Watch(), 1, manned=lambda: next(calls, False))
    with pytest.raises(executors.WorkersLostError):
        workers.map(print, [0])
    assert next(calls, None) is None


def test_a_failed_task_does_not_wait_for_the_others():
    with pytest.raises(ZeroDivisionError):
        rounds(Scripted(None, ZeroDivisionError()), Watch(), 2)


def test_a_pool_broken_by_ctrl_c_keeps_what_was_done():
    watch = Watch()
    watch.stop("interrupted")
    assert rounds(Scripted(1, BrokenProcessPool()), watch, 2) == [[1, None]]
