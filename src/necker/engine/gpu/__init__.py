"""Sweeps on an NVIDIA GPU. Importing this file does not touch the GPU.

One launch makes many sweeps, since a launch from Python costs more than a sweep. Energies are
summed as whole numbers, so the order of the threads changes nothing.

The kernels use numba-cuda, because CuPy has no simulator to test in, and Triton's interpreter needs
PyTorch. numba-cuda is in maintenance mode; its makers name numba-cuda-mlir as its successor.
"""

from importlib.util import find_spec

from necker.engine.local_fields.cache import is_dense
from necker.engine.multispin.strategy import sweep_nanoseconds
from necker.engine.quantisation import Quantiser
from necker.engine.strategy import Strategy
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
    quantiser = Quantiser(network.graph, network.link_weights, network.biases)
    step = quantiser.step(tolerance, narrowest=1, share=1)
    fine_enough = step <= tolerance or quantiser.is_exact(step, tolerance)
    if fine_enough and _suits_matrix(network.graph, searching):
        return DenseGpu(quantiser, step)
    return SparseGpu(quantiser, tolerance)
