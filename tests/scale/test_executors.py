"""The same call on threads, a process pool and a Dask cluster that these tests start."""

import _thread
import json
import os
import socket
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from annealing_models import random_spins
from click.testing import CliRunner

from necker import Network, anneal, infer, sample
from necker.cli.commands import app
from necker.runtime import dask as necker_cluster
from necker.runtime import executors

distributed = pytest.importorskip("distributed")
NETWORK = random_spins(700, 9, 0)
FIXED = {"sweeps": 3000, "chains": 200, "rng": 5}
LOCAL = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}


@pytest.fixture(scope="module")
def expected():
    return anneal(NETWORK, threads=1, keep=3, **FIXED), anneal(NETWORK, threads=1, **FIXED)


@pytest.fixture(scope="module")
def client(expected):
    with (
        distributed.LocalCluster(n_workers=2, **LOCAL) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module", params=["threads", "processes", "dask"])
def executor(request, expected):
    if request.param == "dask":
        yield request.getfixturevalue("client")
    elif request.param == "threads":
        with ThreadPoolExecutor(3) as pool:
            yield pool
    else:
        with ProcessPoolExecutor(2, get_context("spawn")) as pool:
            yield pool


def test_every_executor_gives_the_same_states(executor, expected):
    assert (anneal(NETWORK, executor=executor, keep=3, **FIXED).states == expected[0].states).all()
    assert (anneal(NETWORK, executor=executor, **FIXED).state == expected[1].state).all()


@pytest.mark.parametrize(
    "network",
    [random_spins(30, 4, 0), Network.from_factors({("a", "b", "c"): np.eye(9).reshape(3, 3, 9)})],
)
def test_every_executor_gives_the_same_beliefs_and_draws(executor, network):
    options = {"method": "sampling", "chains": 16, "rng": 2, "temperature": 2.0}
    here, there = infer(network, **options), infer(network, executor=executor, **options)
    assert (here.marginals == there.marginals).all() and here.log_z == there.log_z
    here, there = (
        sample(network, 500, **options),
        sample(network, 500, executor=executor, **options),
    )
    assert (here.states == there.states).all()


def test_limits_hold_on_every_executor(executor, expected):
    assert anneal(NETWORK, seconds=0.2, chains=500, executor=executor).stopped == "seconds"
    assert (
        anneal(NETWORK, 60, target=0.9 * expected[1].energy, executor=executor).stopped == "target"
    )


def test_ctrl_c_keeps_the_best_so_far(executor):
    best = anneal(
        NETWORK, 600, target=-1e9, executor=executor, progress=lambda *_: _thread.interrupt_main()
    )
    assert best.stopped == "interrupted" and best.energy == NETWORK.energy(best.state)


def test_dask_gets_the_model_once_and_forgets_it(client, monkeypatch):
    sizes, pickle = [], executors._pickle
    monkeypatch.setattr(
        executors, "_pickle", lambda value: sizes.append(len(pickle(value))) or pickle(value)
    )
    anneal(NETWORK, executor=client, **FIXED)
    assert len(sizes) > 8 and max(sizes[1:]) < sizes[0] / 10
    assert not any(client.run(lambda: necker_cluster._RESIDENT_MODELS).values())


@pytest.fixture
def own_client():
    """A cluster that no later test needs whole."""
    with (
        distributed.LocalCluster(n_workers=2, **LOCAL) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_worker_killed_midway_loses_nothing(own_client, expected, monkeypatch):
    victim, submitted, pickle = min(own_client.run(os.getpid).values()), [], executors._pickle

    def count_and_kill(value):
        submitted.append(value)
        if len(submitted) == 9:  # the model, a round of four tasks, and most of the next
            os.kill(victim, 9)
        return pickle(value)

    monkeypatch.setattr(executors, "_pickle", count_and_kill)
    assert (anneal(NETWORK, executor=own_client, **FIXED).state == expected[1].state).all()
    # Dask does not always start another worker, so none is waited for.
    assert len(submitted) > 9


def test_a_worker_that_dies_as_a_task_or_a_job_ends_loses_nothing(client, expected, monkeypatch):
    result, unregister = distributed.Future._result, client.unregister_worker_plugin

    async def lost_once_fetched(future, **options):
        value = await result(future, **options)
        future._state.lose()
        return value

    def unanswered(name):
        unregister(name)
        raise distributed.comm.CommClosedError

    monkeypatch.setattr(distributed.Future, "_result", lost_once_fetched)
    monkeypatch.setattr(client, "unregister_worker_plugin", unanswered)
    assert (anneal(NETWORK, executor=client, **FIXED).state == expected[1].state).all()


def test_a_client_closed_midway_keeps_the_best_so_far(client):
    with distributed.Client(client.scheduler.address, set_as_default=False) as own:
        best = anneal(NETWORK, 600, executor=own, progress=lambda *_: own.close())
    assert best.stopped == "lost" and best.energy == NETWORK.energy(best.state)


def test_the_command_takes_a_scheduler(client):
    command = ["solve", "--example", "--sweeps", "200", "--chains", "128", "--seed", "1", "--json"]
    here = CliRunner().invoke(app, command)
    there = CliRunner().invoke(app, [*command, "--scheduler", client.scheduler.address])
    assert json.loads(here.stdout)["state"] == json.loads(there.stdout)["state"]


def test_a_cluster_that_cannot_work_is_named(monkeypatch):
    monkeypatch.setattr(necker_cluster, "_PATIENCE_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        done = CliRunner().invoke(app, ["solve", "--example", "--scheduler", address])
    assert done.exit_code == 2 and f"no Dask scheduler answers at {address}" in done.stderr
    with (
        distributed.LocalCluster(n_workers=0, **LOCAL) as empty,
        empty.get_client() as idle,
        pytest.raises(ValueError, match="has no workers"),
    ):
        anneal(NETWORK, executor=idle)
    with pytest.raises(ValueError, match=r"Executor or a Dask Client; got str"):
        anneal(NETWORK, executor="tcp://127.0.0.1:8786")


def test_a_pool_that_breaks_midway_keeps_the_best_so_far():
    class Fragile(ThreadPoolExecutor):
        left = 3

        def submit(self, *arguments):
            self.left -= 1
            if self.left < 0:
                raise BrokenExecutor
            return super().submit(*arguments)

    with Fragile(1) as pool:
        best = anneal(NETWORK, executor=pool, chains=64, sweeps=100_000)
    assert best.stopped == "lost" and best.energy == NETWORK.energy(best.state) < 0
