"""Rounds whose sweeps run on a GPU. Counting and swapping are those of `rounds`, on the host."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from necker.engine.words import Words
from necker.inference.parallel_tempering.rounds import Indicators, Replicas, RoundLog, finish_round

# Sweeps cost little beside fetching the chains, so a step has many.
GPU_STEP = 8


def gpu_rounds(
    strategy: Any,
    noise: Words,
    replicas: Replicas,
    indicators: Indicators,
    log: RoundLog,
    steps: NDArray,
    begin: int,
    end: int,
) -> None:
    """Like `sparse_rounds`. `noise` is the generator's key, and its count of sweeps."""
    step = strategy.layout.step
    # Noise must not depend on how the clock cuts the rounds into slices.
    block = strategy.upload(replicas.words.T, replicas.free, len(replicas.heats), noise[:1])
    block.sweeps = int(noise[1])
    for turn in range(begin, end):
        strategy.sample(block, np.full(GPU_STEP * len(steps), step), replicas.heats)
        replicas.energies[:] = strategy.energies(block) / step
        replicas.words[:] = strategy.fetch(block.words).T
        finish_round(replicas, indicators, log, turn)
    noise[1] = block.sweeps
