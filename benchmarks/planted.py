"""Hold `infer` and `sample` against the states that `anneal` finds in planted models.

    python benchmarks/planted.py verdicts [--first 0] [--count 100] [--seconds 5]
    python benchmarks/planted.py depths

Each model lies near its first-order transition. `anneal` gets the time that the sampler took.
`depths` prints the figure from which the sampler decides whether a well could be hiding.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from sampling import random_graph
from scipy.special import entr, expit
from timing import row

import necker
from necker.runtime.clock import working_time

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import sampling_models as models


def planted(seed):
    """A model's kind, its network and a temperature."""
    rng = np.random.default_rng(seed)
    if seed % 3 == 0:
        load = rng.uniform(0.5, 1.5)
        network = models.wishart(round(load * rng.uniform(100, 400)), load, rng)[0]
        # The transition of the infinite model, for loads from 0.5 to 1.5.
        transition = np.interp(load, [0.5, 0.75, 1, 1.5], [0.075, 0.2, 0.335, 0.6])
        return "Wishart", network, transition * rng.uniform(0.85, 1.05)
    if seed % 3 == 1:
        size, load = int(rng.integers(150, 500)), rng.uniform(0.02, 0.06)
        network = models.hopfield(size, round(load * size), rng)[0]
        return "Hopfield", network, (1 - 2.6 * np.sqrt(load)) * rng.uniform(0.8, 1.3)
    order, degree, noise = int(rng.integers(3, 5)), rng.uniform(2, 5), rng.uniform(0, 0.08)
    size = int(rng.integers(40, 400 if order == 3 else 100))
    network = models.planted_spins(size, order, degree, noise, rng)[0]
    # Where the planted state alone weighs as much as all others do on average.
    betas = np.linspace(0.01, 3, 1000)
    excess = degree * (betas * (1 - 2 * noise) - np.log(np.cosh(betas))) - np.log(2)
    beta = betas[np.argmax(excess >= min(excess.max(), 0))]
    return "p-spin", network, rng.uniform(0.85, 1.1) / beta


def well(network, bits, temperature):
    """A lower bound on the log weight of the well around a state: by mean field, for links."""
    alone = -network.energy(network.from_bits(bits)) / temperature
    if network.factors:
        return alone
    weights, on = network.weights.toarray(), bits.astype(float)
    for unit in np.tile(np.arange(network.size), 10):
        on[unit] = expit((weights[unit] @ on + network.biases[unit]) / temperature)
    energy = network.base_energy - on @ (weights @ on / 2 + network.biases)
    return max(alone, (entr(on) + entr(1 - on)).sum() - energy / temperature)


def attempt(question, *arguments, **options):
    """The answer or None, and the seconds taken."""
    began = working_time()
    try:
        answer = question(*arguments, **options)
    except necker.NotMixedError:
        answer = None
    return answer, working_time() - began


def verdicts(options):
    tally = Counter()
    for seed in range(options.first, options.first + options.count):
        kind, network, temperature = planted(seed)
        common = {"seconds": options.seconds, "rng": seed, "threads": 1}
        beliefs, infer_took = attempt(necker.infer, network, temperature, **common)
        draws, sample_took = attempt(necker.sample, network, 1000, temperature, **common)
        if beliefs is None and draws is None:
            tally.update([(kind, "infer", "refused"), (kind, "sample", "refused")])
            continue
        for name, answer, took in ("infer", beliefs, infer_took), ("sample", draws, sample_took):
            verdict = "refused"
            if answer is not None:
                best = necker.anneal(network, took, rng=seed + 1, threads=1)
                wrong = (disproves_beliefs if name == "infer" else disproves_draws)(best, answer)
                verdict = "disproved" if wrong else "stands"
            tally[kind, name, verdict] += 1
            if verdict == "disproved":
                print(f"{name} is disproved: {kind}, seed {seed}", file=sys.stderr)
    row("Models", "Call", "Answer stands", "Refused", "Disproved")
    for kind, name in sorted({key[:2] for key in tally}):
        row(kind, name, *(tally[kind, name, x] for x in ("stands", "refused", "disproved")))


def disproves_beliefs(best, beliefs):
    network = beliefs.network
    bound = well(network, network.to_bits(best.state), beliefs.temperature)
    return bound > beliefs.log_z + 4 * beliefs.log_z_error


def disproves_draws(best, draws):
    """Whether a well that no draw lies in outweighs the states that the draws came from.

    Those weigh at most what the ladder's estimate gives, whether or not it is vouched for.
    """
    network, temperature = draws.network, draws.temperature
    bits = network.to_bits(best.state)
    if abs((network.to_bits(draws.states) == bits).mean(axis=1) - 0.5).max() > 0.35:
        return False
    try:
        beliefs = necker.infer(network, temperature, 1, "sampling", rng=0, threads=1)
    except necker.NotMixedError as error:
        beliefs = error.result
    # Chains that started in the well count it in the estimate, so the bound needs some slack.
    return well(network, bits, temperature) > beliefs.log_z - np.log(20)


def depths(_):
    rng = np.random.default_rng(0)
    dense = np.triu(rng.normal(size=(300, 300)), 1) / np.sqrt(300)
    cases = [planted(seed) for seed in range(30) if seed % 3 < 2] + [
        ("Plane ferromagnet", models.torus(32), 3.0),
        ("Cubic glass", models.torus(10, 3, rng.choice([-1.0, 1], 3000)), 2.5),
        ("Degree 5", random_graph(2000, 5, rng), 1.0),
        ("Degree 20", random_graph(2000, 20, rng), 1.2),
        ("Dense glass", necker.Network.from_ising(np.zeros(300), dense), 1.3),
    ]
    row("Model", "Units", "Temperature", "Depth to hide")
    for kind, network, temperature in cases:
        chains = necker.Chains(network, rng=0).advance(200, temperature)
        mean = chains.energies.mean()
        best = chains.advance(200, np.linspace(temperature, 0, 200)).energies.min()
        free_energy = mean / 2 - temperature * network.size * np.log(2)
        row(kind, network.size, f"{temperature:.2f}", f"{(best - free_energy) / -best:.2f}")


def main():
    parts = {part.__name__: part for part in (verdicts, depths)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=5)
    options = parser.parse_args()
    parts[options.part](options)


if __name__ == "__main__":
    main()
