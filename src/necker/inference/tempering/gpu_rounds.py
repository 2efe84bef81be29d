"""Rounds whose sweeps run on a GPU. Counting and swapping are those of `rounds`, on the host."""

import numpy as np
from numpy.typing import NDArray

from necker.engine.strategy import Strategy
from necker.inference.tempering.rounds import Log, Probes, Replicas, finish_round


def gpu_rounds(
    model: tuple[Strategy, NDArray[np.uint64]],
    replicas: Replicas,
    probes: Probes,
    log: Log,
    steps: NDArray,
    begin: int,
    end: int,
) -> None:
    """Like `sparse_rounds`. A step is one sweep. `model` ends in a key and its count of sweeps."""
    strategy, noise = model
    order, step = strategy.layout.order, strategy.layout.step
    words = np.empty(replicas.words.shape[::-1], np.uint64)
    words[order] = replicas.words.T
    block = strategy.block(words, np.random.default_rng(0), len(replicas.heats))
    # Noise must not depend on how the clock cuts the rounds into slices.
    block.search_seed, block.sweeps = noise[:1], int(noise[1])
    for turn in range(begin, end):
        strategy.sample(block, np.full(len(steps), step), replicas.heats)
        replicas.energies[:] = strategy.energies(block) / step
        replicas.words[:] = strategy.words(block)[order].reshape(words.shape).T
        finish_round(replicas, probes, log, turn)
    noise[1] = block.sweeps
