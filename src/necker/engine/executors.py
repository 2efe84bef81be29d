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
from functools import lru_cache
from math import inf
from typing import Any

from necker.engine.pacing import Watch
from necker.engine.workers import share_out

Work = Callable[[Any, Any, Watch], Any]

# In a Dask worker's process: the models of the jobs now running, by name.
RESIDENT_MODELS: dict[str, Any] = {}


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
    """An executor's workers. `model` is the name of a resident model, or else a pickle."""

    def __init__(self, executor: Any, model: str | bytes, watch: Watch, width: int) -> None:
        super().__init__(model, watch, width)
        self.executor = executor

    def threads_for_each(self, tasks: int) -> int:
        return 1

    def map(self, function: Work, tasks: Sequence[Any], brief: bool = False) -> list[Any]:
        watch, turns = self.watch, -(-len(tasks) // self.width)
        seconds = None if watch.seconds == inf else max(watch.remaining / turns, 1e-6)
        common = _run_remotely, function, self.model, seconds
        pending = [self.executor.submit(*common, _pickle(task)) for task in tasks]
        try:
            while not all(future.done() for future in pending):
                # Tasks keep to the time themselves, but a remote one does not hear of Ctrl-C.
                if not watch.running() and watch.stopped == "interrupted":
                    break
                futures.wait(pending, timeout=0.05)
            return [future.result() if future.done() else None for future in pending]
        finally:
            for future in pending:
                future.cancel()


def _pickle(value: Any) -> bytes:
    # From this protocol on, arrays stay read-only, and so suit the kernels already compiled.
    return pickle.dumps(value, protocol=5)


@lru_cache(maxsize=1)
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
        from necker.engine.cluster import resident

        with resident(executor, _pickle(model)) as name:
            yield _Remote(executor.get_executor(pure=False), name, watch, width)
    else:
        yield _Remote(executor, _pickle(model), watch, width)
