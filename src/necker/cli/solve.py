"""`necker solve`: the best state of a QUBO, Ising or max-cut file."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import necker
from necker import examples
from necker.cli import hardware, models, options
from necker.cli.exits import INTERRUPTED, NOT_MIXED, stop
from necker.cli.printing import number, print_rows, reading
from necker.cli.progress import progress_bar

if TYPE_CHECKING:
    from necker.inference.annealing.solution import Solution
    from necker.model.network import Network

MOST_UNITS_PRINTED = 100
STOPS = {
    "seconds": "the time was up",
    "sweeps": "the sweeps were done",
    "target": "the target was reached",
    "settled": "more effort had stopped paying",
    "proven": "nothing can be better",
    "interrupted": "interrupted",
    "lost": "CUT SHORT, as the workers were lost",
}


def solve(
    file: Annotated[
        Path | None, Argument(metavar="FILE", help="The problem, compressed or not.")
    ] = None,
    example: Annotated[
        bool, Option("--example", help="Solve a small max-cut problem that ships with necker.")
    ] = False,
    format: options.Format = None,
    maximize: options.Maximize = None,
    vartype: options.Vartype = None,
    problem: options.Problem = None,
    seconds: options.Seconds = None,
    sweeps: Annotated[
        int | None, Option(metavar="N", min=1, help="Stop after this much work in each chain.")
    ] = None,
    target: Annotated[
        float | None, Option(metavar="V", help="Stop at this value, in the problem's own sense.")
    ] = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    chains: hardware.Chains = None,
    scheduler: hardware.Scheduler = None,
    device: hardware.Device = None,
    given: options.Given = None,
    evidence: models.Evidence = None,
    no_evidence: models.NoEvidence = False,
    as_json: options.Json = False,
    output: Annotated[
        Path | None,
        Option(
            "-o",
            "--output",
            metavar="OUT",
            help="Write the state: .csv with names, .json in full, .npy, or else a value a line.",
        ),
    ] = None,
    plot: Annotated[
        Path | None,
        Option(metavar="PNG", help="Draw the best value against time (.png, .svg or .pdf)."),
    ] = None,
) -> None:
    """Find the best state of a QUBO, Ising or max-cut problem, or of a UAI model.

    Without a limit, the search ends when more effort has stopped paying. Ctrl-C keeps the best.
    """
    from necker.files.results import write_json, write_state
    from necker.report import plots

    if example == (file is not None):
        raise ValueError("name one FILE to solve, or say --example")
    if file is None:
        file, format = examples.MAXCUT, format or "maxcut"
    if plot:
        plots.check_suffix(plot)

    how = {"maximize": maximize, "vartype": vartype, "problem": problem}
    net = models.read_model(file, [output, plot], evidence, no_evidence, format, **how)
    clamps = options.parse_given(net, given)
    if not as_json:
        print_rows(reading(Path(file.name) if example else file, net))
        print_rows([("given", " ".join(given))] if given else [])
    with (
        hardware.arguments(chains, scheduler, device) as where,
        progress_bar("starting (the first run also compiles)") as show,
    ):

        def progress(elapsed: float, value: float, fraction: float | None) -> None:
            show(f"best {net.objective.name} {number(value)}", fraction)

        run: dict[str, Any] = {"given": clamps, "rng": seed, "threads": threads} | where
        try:
            best = necker.anneal(net, seconds, sweeps, target, progress=progress, **run)
        except necker.NotMixedError as error:
            stop(str(error), NOT_MIXED)

    record = _record(file, net, best, target) if as_json or output else {}
    try:
        if output and output.suffix.lower() == ".json":
            write_json(output, record)
        elif output:
            write_state(output, *_by_variable(net, best.state))
        if plot:
            plots.plot_history(plot, best.history, best.seconds, net.objective, file.name, target)
    finally:  # a full disk must not cost the result
        if as_json:
            print(json.dumps(record, default=str), flush=True)
        else:
            print_rows(_summary(net, best, target))
    if not as_json:
        print_rows(("wrote", str(path)) for path in (output, plot) if path)
        if net.size > MOST_UNITS_PRINTED and not output:
            print_rows([("state", "too long to show: add -o FILE or --json")])
    if best.stopped == "interrupted":
        raise Exit(INTERRUPTED)


def _by_variable(net: "Network", state: Any) -> tuple[Any, Any]:
    """The names and values of the file's own variables, where a group of units is one."""
    import numpy as np

    if not net.groups and not net.labels:
        return net.names, state
    named = net.named(state)
    return list(named), np.array(list(named.values()))


def _reached(best: "Solution", target: float) -> bool:
    beyond = best.value >= target if best.sense == "max" else best.value <= target
    return beyond or best.stopped == "target" or math.isclose(best.value, target, rel_tol=1e-12)


def _record(file: Path, net: "Network", best: "Solution", target: float | None) -> dict[str, Any]:
    aim = {} if target is None else {"target": target, "target_reached": _reached(best, target)}
    names, state = _by_variable(net, best.state)
    return {
        "value": best.value,
        "sense": best.sense,
        "objective": net.objective.name,
        **aim,
        "proven": best.proven,
        "structure": best.structure,
        "feasible": best.feasible,
        "constraints": [vars(constraint) for constraint in best.constraints],
        "stopped": best.stopped,
        "seconds": best.seconds,
        "sweeps": best.sweeps,
        "energy": best.energy,
        "file": str(file),
        "notes": net.notes,
        "vartype": net.vartype,
        "names": list(names),
        "state": state.tolist(),
    }


def _how_they_fare(best: "Solution") -> str:
    broken = [constraint for constraint in best.constraints if not constraint.holds]
    if not broken:
        return "all hold"
    first = broken[0]
    return (
        f"{len(broken):,} of {len(best.constraints):,} are BROKEN, such as the one over "
        f"{first.units[0]} and {len(first.units) - 1:,} more, with {first.found:,} on in place of "
        f"{first.count:,}. Their penalties may be too weak"
    )


def _summary(net: "Network", best: "Solution", target: float | None) -> list[tuple[str, str]]:
    extreme = "highest" if best.sense == "max" else "lowest"
    verdict = f"proven the {extreme}" if best.proven else f"the {extreme} found"
    effort = f"{best.seconds:.3g} s, {best.sweeps:,} sweeps; {STOPS[best.stopped]}"
    rows = [("search", effort), (net.objective.name, f"{number(best.value)} ({verdict})")]
    if not all(constraint.declared for constraint in best.constraints):
        rows.append(("constraints", f"{best.structure}; {_how_they_fare(best)}"))
    if target is not None:
        missed = f"was NOT reached: short by {number(abs(best.value - target))}"
        rows.append(
            ("target", f"{number(target)} {'reached' if _reached(best, target) else missed}")
        )
    if net.size <= MOST_UNITS_PRINTED:
        names, state = _by_variable(net, best.state)
        values = state.tolist()
        if list(names) != list(range(len(names))):
            values = [f"{name}={value}" for name, value in zip(names, values, strict=True)]
        rows.append(("state", " ".join(map(str, values))))
    return rows
