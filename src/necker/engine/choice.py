"""The choice of a strategy for any network and device."""

import numpy as np

from necker.engine.factored import Factored
from necker.engine.gpu import gpu_strategy, on_gpu
from necker.engine.shared import SHARED_UNITS, Shared
from necker.engine.strategies import (
    _SAMPLING_PRECISION,
    Dense,
    Sparse,
    Strategy,
    is_dense,
    sampler_for,
)
from necker.engine.vectors import LANES
from necker.engine.wiring import Survey
from necker.model.network import Network


def searcher_for(survey: Survey, resolution: float) -> Strategy:
    """The quicker strategy for search, with weights rounded no more coarsely than `resolution`."""
    if is_dense(survey.graph, 30):
        return Dense(survey, survey.step(resolution, narrowest=1, share=1))
    kind = Shared if survey.graph.size >= SHARED_UNITS else Sparse
    return kind(survey, survey.lay_out(survey.step(resolution)))


def strategy_for(
    network: Network,
    coldest: float,
    *,
    resolution: float | None = None,
    in_order: bool = False,
    shuffled: bool = False,
    chains: int = LANES,
    device: str | None = None,
) -> Strategy:
    """The quickest strategy for any network that is precise enough at `coldest` and above.

    With a `resolution` it need only `search`, with weights rounded no more coarsely than that.
    `in_order` updates units in the network's own order, and `shuffled` picks each at random.
    """
    if on_gpu(device):
        if in_order or shuffled:
            raise ValueError("device 'cuda' updates many units at once, so order must be 'fastest'")
        widest = np.sqrt(network.graph.degrees.max(initial=1))
        return gpu_strategy(network, resolution or _SAMPLING_PRECISION * coldest / widest)
    if network.groups or network.factors:
        return Factored(network, coldest, shuffled)
    survey = Survey(network.graph, network.link_weights, network.biases)
    if resolution is not None:
        return searcher_for(survey, resolution)
    return sampler_for(survey, coldest, in_order, shuffled, chains)
