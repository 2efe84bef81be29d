"""Sweeps on an NVIDIA GPU, through numba-cuda. Importing this file does not touch the GPU."""

from importlib.util import find_spec

from necker.engine.cached import is_dense
from necker.engine.sparse import sweep_nanoseconds
from necker.engine.strategy import Strategy
from necker.engine.wiring import Survey
from necker.model.graph import Graph
from necker.model.network import Network

# A network that one core sweeps sooner than this is tempered there: a trip to the GPU is longer.
_LEAST_SWEEP_NANOSECONDS = 200_000


def on_gpu(device: str | None) -> bool:
    """Whether `device` names the GPU. Raises at once if that cannot be used."""
    if device is None or device == "cpu":
        return False
    if device != "cuda":
        raise ValueError(f"device must be 'cpu' or 'cuda'; got {device!r}")
    if find_spec("numba_cuda") is None:
        raise ValueError("device 'cuda' needs numba-cuda: install necker with its extra `gpu`")
    from numba import cuda

    if not cuda.is_available():
        raise ValueError("device 'cuda' found no NVIDIA GPU: check that `nvidia-smi` lists one")
    return True


def repays_trips(network: Network) -> bool:
    """Whether sweeps on a GPU would gain, with the chains fetched after every few."""
    return sweep_nanoseconds(network.graph) >= _LEAST_SWEEP_NANOSECONDS


def _suits_matrix(graph: Graph, searching: bool) -> bool:
    """Search wants short sweeps more than many chains, and many colours make sparse ones long."""
    from necker.engine.gpu import dense, sparse

    if is_dense(graph, 100):
        return True
    return searching and 2 * dense.NANOSECONDS_FOR_A_UNIT * graph.size < sparse.least_time(graph)


def gpu_strategy(network: Network, tolerance: float, searching: bool) -> Strategy:
    """The GPU's strategy for a network, whose gaps may be off by `tolerance`."""
    from necker.engine.gpu.dense import DenseGpu
    from necker.engine.gpu.sparse import SparseGpu

    if network.groups or network.factors:
        raise ValueError("device 'cuda' takes no groups or tables; use device 'cpu' for this model")
    survey = Survey(network.graph, network.link_weights, network.biases)
    step = survey.step(tolerance, narrowest=1, share=1)
    fine_enough = step <= tolerance or survey.is_exact(step, tolerance)
    if fine_enough and _suits_matrix(network.graph, searching):
        return DenseGpu(survey, step)
    return SparseGpu(survey, tolerance)
