"""The same models with their rows stated, and as the shuffled QUBOs that dimod makes of them.

    python benchmarks/lifting.py [--seconds 1] [--seeds 5] [--only NAME ...]

The stated model is searched for `seconds`. The QUBO then has four times as long to come within 0.1%
of its value. Both times are those at which that level was first met; the table has medians.
"""

import argparse
import warnings

import constrained_models as models
import dimod
import numpy as np
from scipy.sparse import coo_array, diags_array

import necker
from necker.model.program_network import network_of

MODELS = {
    "quadratic knapsack": models.quadratic_knapsack,
    "multi-knapsack": models.multi_knapsack,
    "set cover": models.set_cover,
    "sudoku": models.random_sudoku,
    "portfolio": models.portfolio,
    "semi-assignment": models.semi_assignment,
    "roster": models.roster,
    "bin packing": lambda seed: models.bin_packing(seed, items=30),
    "facility location": models.facility_location,
    "seating": models.seating,
}


def through_dimod(program, rng):
    """The QUBO of a program over bits with linear rows, its units in a random order."""
    model, size, rows = dimod.CQM(), program.size, program.constraints
    model.add_variables("BINARY", size)
    pairs = program.products.factors.reshape(-1, 2).tolist()
    terms = [*([i] for i in range(size)), *pairs, []]
    costs = [*program.costs, program.offset]
    model.set_objective((*term, cost) for term, cost in zip(terms, costs, strict=True))
    for i in np.flatnonzero(program.lower == program.upper).tolist():
        model.fix_variable(i, program.lower[i])
    free = program.lower < program.upper
    shifts = rows.matrix[:, :size] @ (program.lower * ~free)
    for place, (lower, upper) in enumerate(zip(rows.lower, rows.upper, strict=True)):
        row = rows.matrix[[place]]
        listed = zip(row.indices.tolist(), row.data.tolist(), strict=True)
        terms = [(i, value) for i, value in listed if free[i]]
        for sense, side in [("==", lower)] if lower == upper else [(">=", lower), ("<=", upper)]:
            if np.isfinite(side):
                model.add_constraint_from_iterable(terms, sense, side - shifts[place])
    with warnings.catch_warnings(action="ignore"):  # of rows that always hold
        bqm = dimod.cqm_to_bqm(model)[0]
    order = [bqm.variables[i] for i in rng.permutation(len(bqm.variables))]
    linear, (first, second, weights), offset = bqm.to_numpy_vectors(order)
    links = coo_array((weights, (first, second)), (len(order),) * 2)
    return necker.Network.from_qubo(links + diags_array(linear), offset)


def time_to(solution, level):
    met = solution.history[solution.history[:, 1] <= level]
    return met[0, 0] if len(met) else np.inf


def compare(program, seed, seconds):
    settings = {"rng": seed, "threads": 1}
    stated = necker.anneal(network_of(program), seconds, **settings)
    level = stated.energy + 1e-3 * abs(stated.energy) + 1e-9
    qubo = through_dimod(program, np.random.default_rng(seed))
    lifted = necker.anneal(qubo, 4 * seconds, target=level, **settings)
    return stated.energy, lifted.energy, time_to(stated, level), time_to(lifted, level)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=1.0)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=MODELS, default=MODELS)
    arguments = parser.parse_args()
    print("| Model | Stated | As a QUBO | Seconds, stated | Seconds, as a QUBO |")
    print("|---|--:|--:|--:|--:|")
    for name in arguments.only:
        seeds = range(arguments.seeds)
        runs = [compare(MODELS[name](seed), seed, arguments.seconds) for seed in seeds]
        line = "| {} | {:,.6g} | {:,.6g} | {:.3f} | {:.3f} |"
        print(line.format(name, *np.median(runs, axis=0)), flush=True)


if __name__ == "__main__":
    main()
