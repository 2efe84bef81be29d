"""Run a job's tasks on threads, on any `concurrent.futures.Executor`, or on a Dask cluster.

A task is `function(model, task, watch)`. It must return all that it changed, and depend only on
its arguments, so that it gives the same result wherever it runs, and however often.
"""

import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from functools import lru_cache, partial
from math import inf
from typing import Any

from necker.engine.pacing import Watch
from necker.engine.workers import share_out

Work = Callable[[Any, Any, Watch], Any]

# In a Dask worker's process: the models of the jobs now running, by name.
RESIDENT_MODELS: dict[str, Any] = {}
# Silent workers are given up this long after the time limit, which leaves them time to compile.
_GRACE_SECONDS = 120.0
# A cluster is asked this often whether it has workers, and given up after this long without any.
_ROLL_CALL_SECONDS, _DESERTED_SECONDS = 2.0, 60.0


class WorkersLostError(ValueError):
    """An executor broke, or its scheduler is gone."""


class Workers:
    """This process's threads. `width` is the number of tasks that can run at once."""

    def __init__(self, model: Any, watch: Watch, width: int) -> None:
        self.model, self.watch, self.width = model, watch, width

    def threads_for_each(self, tasks: int) -> int:
        """How many threads each of so many tasks may start for itself."""
        return max(self.width // tasks, 1)

    def map(self, function: Work, tasks: Sequence[Any], brief: bool = False) -> list[Any]:
        """Each task's result, in order; None for one that the watch stopped from starting.

        `brief` tasks are too short to repay a thread.
        """

        def run(place: int) -> Any:
            late = place and self.watch.stopped
            return None if late else function(self.model, tasks[place], self.watch)

        return share_out(run, range(len(tasks)), 1 if brief else self.width, self.watch)


class _Remote(Workers):
    """An executor's workers. `model` is the name of a resident model, or else a pickle.

    `losses` are the executor's own errors for workers that are gone. `manned` says whether any is
    left, for an executor that would otherwise wait for new ones.
    """

    def __init__(
        self,
        executor: Any,
        model: str | bytes,
        watch: Watch,
        width: int,
        losses: tuple = (),
        manned: Callable[[], bool] = lambda: True,
    ) -> None:
        super().__init__(model, watch, width)
        self.executor, self.losses, self.manned, self.answered = executor, losses, manned, False

    def threads_for_each(self, tasks: int) -> int:
        return 1

    def map(self, function: Work, tasks: Sequence[Any], brief: bool = False) -> list[Any]:
        watch, turns = self.watch, -(-len(tasks) // self.width)
        seconds = None if watch.seconds == inf else max(watch.remaining / turns, 1e-6)
        common = _run_remotely, function, self.model, seconds
        pending: list[futures.Future] = []
        try:
            pending.extend(self.executor.submit(*common, _pickle(task)) for task in tasks)
            self._wait_for(pending)
            return [future.result() if _succeeded(future) else None for future in pending]
        except (futures.BrokenExecutor, futures.CancelledError, *self.losses) as error:
            advice = "check that they and any scheduler still run, and have enough memory"
            cause = type(error).__name__
            raise WorkersLostError(f"the workers were lost ({cause}): {advice}") from error
        finally:
            for future in pending:
                future.cancel()

    def _wait_for(self, waiting: list[futures.Future]) -> None:
        """Until all are done or one fails. Once time is up, one more task for each worker."""
        watch, owed = self.watch, self.width
        asked = seen = watch.elapsed
        while waiting and owed > 0 and watch.remaining > -_GRACE_SECONDS:
            futures.wait(waiting, 0.05, futures.FIRST_EXCEPTION)
            # A remote task does not hear of Ctrl-C, and a terminal's may have broken a local pool.
            if not watch.running() and watch.stopped == "interrupted":
                return
            if watch.elapsed > asked + _ROLL_CALL_SECONDS:
                asked = watch.elapsed
                seen = asked if self.manned() else seen
                if asked - seen > _DESERTED_SECONDS:
                    raise futures.BrokenExecutor
            done = {future for future in waiting if future.done()}
            for future in done:
                future.result()
                self.answered = True
            waiting = [future for future in waiting if future not in done]
            owed -= len(done) * (watch.remaining <= 0)
        if waiting and not self.answered and watch.stopped != "interrupted":
            raise ValueError("no worker answered in time: check that the executor has a free one")
        watch.running()


def _succeeded(future: futures.Future) -> bool:
    return future.done() and not future.cancelled() and future.exception() is None


def _pickle(value: Any) -> bytes:
    # From this protocol on, arrays stay read-only, and so suit the kernels already compiled.
    return pickle.dumps(value, protocol=5)


@lru_cache(maxsize=2)  # the two searches of one job take turns
def _unpickle(parcel: bytes) -> Any:
    return pickle.loads(parcel)


def _run_remotely(function: Work, model: str | bytes, seconds: float | None, task: bytes) -> Any:
    opened = RESIDENT_MODELS[model] if isinstance(model, str) else _unpickle(model)
    with Watch(seconds) as watch:
        return function(opened, pickle.loads(task), watch)


def worker_count(executor: Any, threads: int) -> int:
    """How many tasks `executor` runs at once, or `threads` if there is none."""
    if executor is None:
        return threads
    if _is_dask(executor):
        from necker.engine.cluster import worker_threads

        return worker_threads(executor)
    if not isinstance(executor, futures.Executor):
        kinds = "a concurrent.futures.Executor or a Dask Client"
        raise ValueError(f"executor must be {kinds}; got {type(executor).__name__}")
    # The standard pools have no public name for their size.
    return getattr(executor, "_max_workers", None) or os.cpu_count() or 1


def _is_dask(executor: Any) -> bool:
    distributed = sys.modules.get("distributed")
    return distributed is not None and isinstance(executor, distributed.Client)


@contextmanager
def workers_for(model: Any, executor: Any, width: int, watch: Watch) -> Iterator[Workers]:
    """The workers of one job, of the `width` that `worker_count` gave."""
    if executor is None:
        yield Workers(model, watch, width)
    elif _is_dask(executor):
        from necker.engine.cluster import LOSSES, Pool, is_manned, resident

        with resident(executor, _pickle(model)) as name:
            pool, manned = Pool(executor), partial(is_manned, executor)
            yield _Remote(pool, name, watch, width, LOSSES, manned)
    else:
        try:
            yield _Remote(executor, _pickle(model), watch, width)
        finally:
            _unpickle.cache_clear()  # a pool of threads leaves its copy in this process
