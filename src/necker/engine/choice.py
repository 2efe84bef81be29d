"""The choice of a strategy for any network and device."""

import numpy as np

from necker.engine.cached import Dense, is_dense
from necker.engine.factored import Factored
from necker.engine.gpu import gpu_strategy, on_gpu
from necker.engine.shared import SHARED_UNITS, Shared
from necker.engine.simd.vectors import LANES
from necker.engine.sparse import Solo, Sparse
from necker.engine.strategy import SAMPLING_PRECISION, Strategy
from necker.engine.wiring import Survey
from necker.model.graph import Graph
from necker.model.network import Network

# Up to this many chains advance sooner one by one than in the lanes of a word.
_FEW_CHAINS = 4


def _tolerance(graph: Graph, coldest: float) -> float:
    """How far rounding may move one term of a gap, for samples at `coldest` and above."""
    return SAMPLING_PRECISION * coldest / np.sqrt(graph.degrees.max(initial=1))


def sampler_for(
    survey: Survey,
    coldest: float,
    in_order: bool = False,
    shuffled: bool = False,
    chains: int = LANES,
    lively: bool = False,
) -> Strategy:
    """The quicker strategy that is precise enough to sample at `coldest` and above.

    `in_order` updates units in the network's own order, and `shuffled` picks each at random.
    `lively` chains flip often, so they gain less from keeping their gaps.
    """
    tolerance = _tolerance(survey.graph, coldest)
    if is_dense(survey.graph, 350 if lively else 100) and not shuffled:
        step = survey.step(tolerance * 4, narrowest=1, share=1)
        # Beside a huge term, even the finest step may be too coarse for the others.
        if (
            step <= tolerance * 4
            or survey.is_exact(step, tolerance)
            or step < survey.smallest / 1e6
        ):
            return Dense(survey, step)
    step = survey.step(np.inf, narrowest=1, share=0.98)
    past_float32 = coldest < step * 1e-30 and survey.smallest < step * 1e-30
    solo = shuffled or chains <= _FEW_CHAINS or past_float32
    strategy: Sparse
    if solo:
        strategy = Solo(survey, survey.lay_out(step, in_order=True))
        drift = survey.reach.max(initial=0) * 2.0**-46
        strategy.shuffled = shuffled
        strategy.keeps_gaps = survey.is_exact(step, tolerance) or drift <= tolerance
    else:
        strategy = Sparse(survey, survey.lay_out(step, in_order))
    precise = survey.wire_precisely(strategy.layout.order, step, tolerance, double=solo)[0]
    strategy.precise = precise._replace(neighbours=strategy.layout.wiring.neighbours)
    return strategy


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
    lively: bool = False,
) -> Strategy:
    """The quickest strategy for any network that is precise enough at `coldest` and above.

    With a `resolution` it need only `search`, with weights rounded no more coarsely than that.
    `in_order` updates units in the network's own order, and `shuffled` picks each at random.
    `lively` chains flip often, so they gain less from keeping their gaps.
    """
    if on_gpu(device):
        if in_order or shuffled:
            raise ValueError("device 'cuda' updates many units at once, so order must be 'fastest'")
        tolerance = resolution or _tolerance(network.graph, coldest)
        return gpu_strategy(network, tolerance, searching=resolution is not None)
    if network.groups or network.factors:
        return Factored(network, coldest, shuffled)
    survey = Survey(network.graph, network.link_weights, network.biases)
    if resolution is not None:
        return searcher_for(survey, resolution)
    return sampler_for(survey, coldest, in_order, shuffled, chains, lively)
