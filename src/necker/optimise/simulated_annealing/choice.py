"""The choice of an annealer that changes one variable at a time."""

import numpy as np

from necker.engine.gpu import on_gpu
from necker.model.network import Network
from necker.optimise.presolve.components import large_components
from necker.optimise.simulated_annealing.annealer import Annealer
from necker.optimise.simulated_annealing.by_component import ComponentAnnealer
from necker.optimise.simulated_annealing.groups import GroupAnnealer
from necker.optimise.simulated_annealing.spins import SpinAnnealer


def annealer_for(
    network: Network, rng: np.random.Generator, device: str | None, splitting: bool
) -> Annealer:
    """For spins, or for groups and tables. With `splitting`, large components are cooled apart."""
    if not network.is_pairwise:
        return GroupAnnealer(network, device)
    if splitting and not on_gpu(device) and (parts := large_components(network.graph)):
        return ComponentAnnealer(network, parts, rng)
    return SpinAnnealer(network, rng, device)
