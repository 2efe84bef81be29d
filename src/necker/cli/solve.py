"""`necker solve`: the best state of a problem in a file."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import necker
from necker import examples
from necker.cli import networks, options, outputs
from necker.cli.exits import INTERRUPTED, NOT_MIXED, stop
from necker.cli.parsing import COUNT, Option, command, path
from necker.cli.printing import number, print_rows
from necker.wording import counted

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from necker.model.network import Network
    from necker.model.program import Program
    from necker.optimise.solution import Solution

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


@command(
    path("file", required=False),
    Option("--example", "Use a small max-cut problem that ships with necker."),
    networks.SECONDS,
    Option("--sweeps N", "Stop after this much work in each chain.", type=COUNT),
    Option("--target V", "Stop at this value, in the problem's own sense.", type=float),
    networks.GIVEN,
    options.JSON,
    options.output(
        "OUT",
        "Write the state: .csv with names, .json in full, .npy, or else a value a line. "
        "May be repeated.",
        multiple=True,
    ),
    options.plot("the best value against time"),
    *networks.SHARED,
)
def solve(
    file: Path | None,
    example: bool,
    target: float | None,
    given: Sequence[str],
    as_json: bool,
    output: Sequence[Path],
    plot: Path | None,
    seed: int | None,
    reading: dict[str, Any],
    hardware: dict[str, Any],
    **limits: Any,
) -> None:
    """Find the best state of a QUBO, a graph or a model with constraints.

    FILE may be compressed, and may be a UAI model. Without a limit, the search ends when more
    effort has stopped paying. Ctrl-C or SIGTERM keeps the best so far. If no state that meets the
    constraints is found, the exit code is 3.
    """
    from necker.files import solutions

    file = networks.choose_file(file, example, examples.MAXCUT)
    if example:
        reading["format"] = reading["format"] or "maxcut"
    net = networks.read(file, reading, output, plot)
    if not as_json:
        networks.print_reading(file, example, net, given)
    name = net.objective.name
    with networks.running(net, given, hardware, lambda best: f"best {name} {number(best)}") as run:
        try:
            best = necker.anneal(net, target=target, rng=seed, **limits, **run)
        except necker.NotMixedError as error:
            stop(str(error), NOT_MIXED)

    # Printing comes first, so that a full disk does not cost the result.
    if as_json:
        print(solutions.as_json(best, file, target), flush=True)
    else:
        print_rows(_summary(net, best, target))
        if net.size > MOST_UNITS_PRINTED and not output:
            print_rows([("state", "too long to show: add -o FILE or --json")])
    if interrupted := best.stopped == "interrupted":
        output = list(map(outputs.sparing, output))
        plot = plot and outputs.sparing(plot)
    with outputs.writing(*output, plot, quiet=as_json):
        for each in output:
            solutions.write_solution(each, best, file, target)
        if plot:
            from necker.report.plots import plot_history

            plot_history(plot, best.history, best.seconds, net.objective, file.name, target)
    if interrupted:
        kept = f"; the best so far is in {output[0]}" if output else ""
        stop(f"interrupted{kept}", INTERRUPTED)


def _constraint_verdict(best: "Solution") -> str:
    broken = [constraint for constraint in best.constraints if constraint.holds is False]
    if best.feasible:
        return "all hold"
    if "perhaps" not in best.structure and all(rule.holds for rule in best.constraints):
        return "these hold, but other terms may be penalties too, so check the state"
    if not broken:
        return "the terms leave the rules in doubt, so check the state"
    first = broken[0]
    return (
        f"{len(broken):,} of {len(best.constraints):,} are BROKEN, such as the one over "
        f"{first.units[0]} and {len(first.units) - 1:,} more, with {first.found:,} on in place of "
        f"{first.count:,}. Their penalties may be too weak"
    )


def _stated_verdict(program: "Program", state: "NDArray") -> str:
    """Each kind of row, hard and soft, and those of it that the state breaks."""
    rows, broken, parts = program.constraints, program.violations(state) > 0, []
    for kind, chosen in ("hard", rows.hard), ("soft", ~rows.hard):
        faults = (broken & chosen).nonzero()[0]
        verdict = "all hold"
        if len(faults):
            verdict = f"{len(faults):,} broken, such as {rows.labels[faults[0]]!r}"
        if chosen.any():
            parts.append(f"{chosen.sum():,} {kind}: {verdict}")
    return "; ".join(parts)


def _bound(value: float, bound: float) -> str:
    """The gap is the distance between the two as a share of the value, as in HiGHS."""
    gap = f"{100 * abs(bound - value) / abs(value):.3g}%" if value else number(abs(bound))
    return f"{number(float(bound))} (proven; the gap is {gap})"


def _summary(net: "Network", best: "Solution", target: float | None) -> list[tuple[str, str]]:
    from necker.files.solutions import by_variable, reached

    extreme = "highest" if best.sense == "max" else "lowest"
    verdict = f"proven the {extreme}" if best.proven else f"the {extreme} found"
    effort = f"{best.seconds:.3g} s, {counted(best.sweeps, 'sweep')}; {STOPS[best.stopped]}"
    rows = [("search", effort), (net.objective.name, f"{number(best.value)} ({verdict})")]
    if best.bound is not None and not best.proven:
        rows.append(("bound", _bound(best.value, best.bound)))
    if program := getattr(net, "program", None):
        rows.insert(1, ("method", best.method))
        if len(program.constraints.lower):
            rows.append(("constraints", _stated_verdict(program, best.state)))
    elif "perhaps" in best.structure or not all(rule.declared for rule in best.constraints):
        rows.append(("constraints", f"{best.structure}; {_constraint_verdict(best)}"))
    if target is not None:
        missed = f"was NOT reached: short by {number(abs(best.value - target))}"
        rows.append(
            ("target", f"{number(target)} {'reached' if reached(best, target) else missed}")
        )
    if net.size <= MOST_UNITS_PRINTED:
        names, values = by_variable(best)
        form = "{1}" if list(names) == list(range(len(names))) else "{0}={1}"
        rows.append(("state", " ".join(map(form.format, names, values))))
    return rows
