"""`anneal`: the best state of a network, with nothing to tune."""

from collections.abc import Hashable, Mapping
from math import inf
from typing import Any

import numpy as np

from necker.engine.gpu import on_gpu
from necker.model.network import Network, check_network
from necker.optimise.constrained.declaration import constrain
from necker.optimise.job import Job
from necker.optimise.lifting.job import LiftingJob
from necker.optimise.options import Options, Progress
from necker.optimise.solution import Solution
from necker.runtime.executors import worker_count
from necker.runtime.memory import check_memory
from necker.runtime.threads import check_count, thread_count

MAX_CHAINS = 262_144
MAX_KEPT_VALUES = 2**31
# For each unit and each link, at the peak, the network included.
_BYTES_TO_SEARCH = 150, 100


def anneal(
    network: Network,
    seconds: float | None = None,
    sweeps: int | None = None,
    target: float | None = None,
    *,
    given: Mapping[Hashable, Any] | None = None,
    constraints: Any = None,
    start: Any = None,
    keep: int = 1,
    chains: int | None = None,
    rng: Any = None,
    threads: int | None = None,
    executor: Any = None,
    device: str | None = None,
    progress: Progress | None = None,
) -> Solution:
    """The state of lowest energy that can be found, within any constraints.

    The search ends at the first limit that it meets, or once its answer is proven. With no limit
    on time or sweeps it also ends when more effort has stopped paying. Ctrl-C ends it too, and
    the best state so far is returned. Constraints that are proven contradictory raise
    `ImpossibleError`. If no state that meets them is found in time, `NotMixedError` is raised.

    Parameters
    ----------
    network : the `Network` whose energy is minimised
    seconds : the time allowed, counting set-up but not compilation
    sweeps : the work of each chain, recombining included. With `rng`, it fixes the result for any
        number of threads
    target : a value that is good enough, in the problem's own sense: for a graph file, a cut
    given : the known values of some units or groups
    constraints : a list of rules that every state must meet, beside the network's own: SciPy's
        `LinearConstraint`, `({"a": 3, "b": 2}, "<=", 4)` for a weighted sum of values, or
        `(units, count)` for how many are on. By default, constraints that the terms express as
        penalties are recognised; an empty list turns that off
    start : a state, or rows of states, to improve on
    keep : how many of the best distinct states to return, as far as `seconds` allows
    chains : the width of the search; by default one block for each worker, or two with `sweeps`
    rng : a seed or a NumPy generator
    threads : by default, all cores
    executor : a `concurrent.futures.Executor` or a Dask `Client`, to use instead of threads
    device : "cpu" or "cuda"
    progress : called now and then with the seconds spent, the best value, and the share done

    Returns
    -------
    A `Solution`.

    >>> best = anneal(Network.from_ising({"z": 1, "a": -1, "m": 1}, {}))
    >>> best.state.tolist(), best.energy, best.proven
    ([-1, 1, -1], -3.0, True)
    >>> worth = Network.from_polynomial({("a",): 5, ("b",): 4, ("c",): 3}, maximize=True)
    >>> anneal(worth, constraints=[({"a": 4, "b": 3, "c": 2}, "<=", 5)]).as_dict()
    {'a': 0, 'b': 1, 'c': 1}
    """
    check_network(network)
    if check_count(keep, "keep") > 1 and keep * network.size > MAX_KEPT_VALUES:
        raise ValueError(f"{keep:,} states of {network.size:,} units would pass the limit of 2 GiB")
    if chains is not None and check_count(chains, "chains") > MAX_CHAINS:
        raise ValueError(f"{chains:,} chains are more than the limit of {MAX_CHAINS:,}")
    most = inf if sweeps is None else check_count(sweeps, "sweeps")
    network, structure = constrain(network, constraints)
    is_program = hasattr(network, "program")
    if device == "cuda" and (structure or is_program):
        raise ValueError(
            "device 'cuda' takes no declared constraints, integers or products of more than two "
            "units; use device 'cpu' for them"
        )
    threads = thread_count(threads)
    workers = worker_count(executor, 1 if on_gpu(device) else threads)
    options = Options(
        seconds, most, target, chains and int(chains), workers, executor, device, progress
    )
    if is_program:
        return _anneal_program(network, options, rng, given, start, int(keep))
    needed = _BYTES_TO_SEARCH[0] * network.size + _BYTES_TO_SEARCH[1] * network.graph.links
    check_memory(needed, "annealing this network")
    job = (LiftingJob if structure is None else Job)(network, options, rng)
    return job.solve(given, structure, start, int(keep))


def _anneal_program(
    network: Any, options: Options, rng: Any, given: Mapping | None, start: Any, keep: int
) -> Solution:
    from necker.optimise.programs.job import solve_program

    starts = None
    if start is not None:
        starts = np.atleast_2d(network.checked(start, "start"))
        if starts.ndim != 2 or not len(starts):
            raise ValueError(f"start must be a state or rows of states; got {starts.shape}")
    return solve_program(network, options, rng, network.fixed(given), starts, keep)
