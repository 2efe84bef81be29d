"""What is particular to Dask: connecting, and sending a model to each worker once."""

import asyncio
import pickle
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

try:
    from distributed import Client, KilledWorker, WorkerPlugin
    from distributed.client import ClosedClientError
except ImportError:
    raise ValueError("a cluster needs Dask: install necker with its extra `cluster`") from None

LOSSES = KilledWorker, ClosedClientError
_PATIENCE_SECONDS = 3
# In a worker's process: the models of the jobs now running, by name.
_RESIDENT_MODELS: dict[str, Any] = {}


def connect(address: str) -> Client:
    """A client of the scheduler at `address`."""
    try:
        return Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        advice = "check the address, as in tcp://HOST:8786, and that `dask scheduler` runs there"
        raise ValueError(f"no Dask scheduler answers at {address}: {advice}") from error


def worker_threads(client: Client) -> int:
    """The threads of all workers. A cluster without any would wait for ever."""
    if client.status != "running":
        raise ValueError(f"the Dask client is {client.status}: connect it to a scheduler")
    try:
        client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
    except TimeoutError:
        raise ValueError("the Dask cluster has no workers: start some with `dask worker`") from None
    return sum(client.nthreads().values())


def is_manned(client: Client) -> bool:
    """Whether the scheduler answers, and has a worker."""
    try:
        return client.status == "running" and bool(client.nthreads())
    except (OSError, RuntimeError):
        return False


class Pool:
    """A client that gives standard futures.

    Dask's own executor fails a task whose worker dies just after handing over the result.
    """

    def __init__(self, client: Any) -> None:
        self.client = client

    def submit(self, function: Callable, *arguments: Any) -> Future:
        """Start `function(*arguments)` on some worker."""
        task, loop = self.client.submit(function, *arguments, pure=False), self.client.loop
        return asyncio.run_coroutine_threadsafe(_result_of(task), loop.asyncio_loop)


async def _result_of(task: Any) -> Any:
    return await task


class _Resident(WorkerPlugin):
    """Dask hands a plugin to each worker once, also to one that joins or restarts later.

    Scattered data would be lost with its last worker, and its spare copies dropped between rounds.
    """

    def __init__(self, name: str, parcel: bytes) -> None:
        self.name, self.parcel = name, parcel

    def setup(self, worker: Any) -> None:
        _RESIDENT_MODELS[self.name] = pickle.loads(self.parcel)

    def teardown(self, worker: Any) -> None:
        # Workers that share a process share the model, so it stays when one of them just leaves.
        if worker.status.name not in ("closing", "closed"):
            _RESIDENT_MODELS.pop(self.name, None)


def _resident_model(name: str) -> Any:
    return _RESIDENT_MODELS[name]


@contextmanager
def resident(client: Client, parcel: bytes) -> Iterator[Callable[[], Any]]:
    """Keep a pickled model on every worker for a while. There, the function given returns it."""
    name = f"necker-{uuid.uuid4().hex}"
    try:
        client.register_plugin(_Resident(name, parcel), name=name)
    except ImportError as error:
        raise ValueError(
            f"install the same necker on the Dask scheduler and workers: {error}"
        ) from None
    try:
        yield partial(_resident_model, name)
    finally:
        if client.status == "running":
            # A worker that is just dying or starting has no model to forget.
            with suppress(OSError, KeyError):
                client.unregister_worker_plugin(name)
