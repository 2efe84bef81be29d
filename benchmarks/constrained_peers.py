"""CP-SAT, SCIP, HiGHS and dwave-samplers on a program with hard rows and products of two bits.

`history` runs a peer in a process of its own, as OR-Tools and highspy each bring a copy of HiGHS.
A peer's clock starts once its model is built, and necker judges every state that it reports.
"""

import pickle
import subprocess
import sys
import time
from math import inf, isfinite
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np


def plain(program):
    """A program as lists. A row is its columns, their coefficients and its two limits."""
    rows, matrix = program.constraints, program.constraints.matrix
    if (program.products.degrees != 2).any() or not rows.hard.all():
        raise ValueError("the peers take hard rows and products of two")
    spans = map(slice, matrix.indptr[:-1], matrix.indptr[1:])
    return SimpleNamespace(
        size=program.size,
        bounds=list(zip(program.lower.tolist(), program.upper.tolist(), strict=True)),
        pairs=program.products.factors.reshape(-1, 2).tolist(),
        costs=program.costs.tolist(),
        offset=program.offset,
        rows=[
            (matrix.indices[span].tolist(), matrix.data[span].tolist(), float(low), float(high))
            for span, low, high in zip(spans, rows.lower, rows.upper, strict=True)
        ],
    )


def history(peer, program, seconds, target=-inf):
    """The seconds and the energy of each feasible state that improved, within the time."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "exchange")
        path.write_bytes(pickle.dumps((peer, plain(program), seconds, target)))
        subprocess.run([sys.executable, __file__, path], check=True)
        met = pickle.loads(path.read_bytes())
    found = [(0.0, inf)]
    for moment, state in met:
        if (energy := float(program.energy(np.round(state)))) < found[-1][1] and moment <= seconds:
            found.append((moment, energy))
    return found[1:]


def cp_sat(model, seconds, target):
    """Eight workers, as fewer leave out most of its methods."""
    from ortools.sat.python import cp_model

    problem, met, dot = cp_model.CpModel(), [], cp_model.LinearExpr.weighted_sum
    columns = [problem.new_int_var(*ends, "") for ends in model.bounds]
    for first, second in model.pairs:
        columns.append(problem.new_bool_var(""))
        problem.add_multiplication_equality(columns[-1], [columns[first], columns[second]])
    for places, values, low, high in model.rows:
        if any(value % 1 for value in values):
            raise ValueError("CP-SAT takes rows of whole numbers")
        limits = np.clip([np.ceil(low), np.floor(high)], -(2**60), 2**60).astype(int).tolist()
        total = dot([columns[k] for k in places], list(map(int, values)))
        problem.add_linear_constraint(total, *limits)
    problem.minimize(dot(columns, [cost if cost % 1 else int(cost) for cost in model.costs]))

    class Recorder(cp_model.CpSolverSolutionCallback):
        def on_solution_callback(self):
            met.append((self.wall_time, list(self.response_proto.solution)[: model.size]))
            if self.objective_value + model.offset <= target:
                self.stop_search()

    solver = cp_model.CpSolver()
    solver.parameters.num_workers, solver.parameters.max_time_in_seconds = 8, seconds
    solver.solve(problem, Recorder())
    return met


def scip(model, seconds, target):
    """A quadratic objective is a row, as SCIP asks."""
    from pyscipopt import SCIP_EVENTTYPE, Model, quicksum

    problem, met = Model(), []
    variables = [
        problem.addVar(vtype="B" if (low, high) == (0, 1) else "I", lb=low, ub=high)
        for low, high in model.bounds
    ]
    columns = variables + [variables[first] * variables[second] for first, second in model.pairs]
    for places, values, low, high in model.rows:
        total = quicksum(value * columns[k] for k, value in zip(places, values, strict=True))
        if isfinite(low) and isfinite(high):
            problem.addCons(low <= (total <= high))
        else:
            problem.addCons(total >= low if isfinite(low) else total <= high)
    objective = quicksum(c * column for c, column in zip(model.costs, columns, strict=True) if c)
    if objective.degree() > 1:
        ceiling = problem.addVar(lb=None)
        problem.addCons(objective <= ceiling)
        objective = ceiling
    problem.setObjective(objective)

    def record(*_):
        best = problem.getBestSol()
        met.append((time.perf_counter() - began, [best[variable] for variable in variables]))

    problem.attachEventHandlerCallback(record, [SCIP_EVENTTYPE.BESTSOLFOUND])
    problem.hideOutput()
    problem.setParam("limits/time", seconds)
    if isfinite(target):
        problem.setParam("limits/primal", target - model.offset)
    began = time.perf_counter()
    problem.optimize()
    if problem.getNSols():
        record()
    return met


def highs(model, seconds, target):
    """Linear programs only."""
    import highspy

    if model.pairs:
        return []
    problem, met, places = highspy.Highs(), [], np.arange(model.size)
    options = {"log_to_console": False, "threads": 1, "mip_rel_gap": 0.0}
    options |= {"time_limit": float(seconds), "objective_target": target - model.offset}
    for name, value in options.items():
        problem.setOptionValue(name, value)
    problem.addVars(model.size, *np.transpose(model.bounds))
    problem.changeColsCost(model.size, places, np.array(model.costs))
    problem.changeColsIntegrality(model.size, places, np.ones(model.size, np.uint8))
    for columns, values, low, high in model.rows:
        problem.addRow(low, high, len(columns), np.array(columns), np.array(values))

    def record(state):
        met.append((time.perf_counter() - began, list(state)))

    problem.cbMipImprovingSolution.subscribe(lambda event: record(event.data_out.mip_solution))
    began = time.perf_counter()
    problem.run()
    if problem.getSolution().value_valid:
        record(problem.getSolution().col_value)
    return met


def as_bqm(model):
    """dimod's `cqm_to_bqm` of a model over bits, whose variables keep their numbers."""
    import dimod

    problem, terms = dimod.CQM(), [[k] for k in range(model.size)] + model.pairs
    problem.add_variables("BINARY", range(model.size))
    objective = [(*term, cost) for term, cost in zip(terms, model.costs, strict=True)]
    problem.set_objective([*objective, (model.offset,)])
    for places, values, low, high in model.rows:
        total = [(*terms[k], value) for k, value in zip(places, values, strict=True)]
        for sense, limit in [("==", low)] if low == high else [(">=", low), ("<=", high)]:
            if isfinite(limit):
                problem.add_constraint_from_iterable(total, sense, limit)
    return dimod.cqm_to_bqm(problem)[0]


def dwave_samplers(model, seconds, target):
    """Ever longer simulated anneals of `cqm_to_bqm`'s model, which takes linear rows only."""
    from dwave.samplers import SimulatedAnnealingSampler

    if any(k >= model.size for places, *_ in model.rows for k in places):
        return []
    bqm, met, sweeps, settings = as_bqm(model), [], 100, {}
    began = time.perf_counter()
    while (started := time.perf_counter() - began) < seconds:
        result = SimulatedAnnealingSampler().sample(
            bqm, num_sweeps=sweeps, seed=len(met), **settings
        )
        settings, best = {"beta_range": result.info["beta_range"]}, result.first
        state, ended = [best.sample[k] for k in range(model.size)], time.perf_counter() - began
        met.append((ended, state))
        sums = ((np.dot([state[k] for k in ks], a), low, high) for ks, a, low, high in model.rows)
        if best.energy <= target and all(low <= total <= high for total, low, high in sums):
            break
        sweeps = max(100, int(sweeps * min(1.3, 0.9 * (seconds - ended) / (ended - started))))
    return met


PEERS = {"CP-SAT": cp_sat, "SCIP": scip, "HiGHS": highs, "dwave-samplers": dwave_samplers}

if __name__ == "__main__":
    exchange = Path(sys.argv[1])
    name, *task = pickle.loads(exchange.read_bytes())
    exchange.write_bytes(pickle.dumps(PEERS[name](*task)))
