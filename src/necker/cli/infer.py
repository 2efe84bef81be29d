"""`necker infer`: the probability of each value of each variable, and log Z."""

import json
import sys
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import necker
from necker.cli import hardware, models, options
from necker.cli.exits import NOT_MIXED, stop
from necker.cli.printing import print_rows, printable, reading
from necker.cli.progress import progress_bar

if TYPE_CHECKING:
    from necker.inference.beliefs import Beliefs

MOST_ROWS = 1000
BAR = 24


def infer(
    file: models.File = None,
    example: models.Example = False,
    given: options.Given = None,
    evidence: models.Evidence = None,
    no_evidence: models.NoEvidence = False,
    temperature: models.Temperature = 1.0,
    method: models.Method = "auto",
    seconds: models.Seconds = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    chains: hardware.Chains = None,
    scheduler: hardware.Scheduler = None,
    device: hardware.Device = None,
    format: options.Format = None,
    maximize: options.Maximize = None,
    vartype: options.Vartype = None,
    problem: options.Problem = None,
    as_json: options.Json = False,
    outputs: Annotated[
        list[Path] | None,
        Option(
            "-o", "--output", metavar="OUT", help="Write .MAR, .PR, .csv or .json. May be repeated."
        ),
    ] = None,
    plot: Annotated[
        Path | None,
        Option(
            metavar="PNG", help="Draw the marginals, and how sampling mixed (.png, .svg, .pdf)."
        ),
    ] = None,
) -> None:
    """Give the probability of each variable's values, and log Z.

    The answer is exact where the model allows, and otherwise sampled, with standard errors.
    If sampling cannot vouch for its answer in time, the exit code is 3.
    """
    from necker.files import probabilities
    from necker.report import marginals, plots

    file, outputs = models.choose_file(file, example), outputs or []
    for output in outputs:
        probabilities.check_suffix(output, probabilities.BELIEF_SUFFIXES)
    if plot:
        plots.check_suffix(plot)
    how = {"maximize": maximize, "vartype": vartype, "problem": problem}
    net = models.read_model(file, [*outputs, plot], evidence, no_evidence, format, **how)
    clamps = options.parse_given(net, given)
    if not as_json:
        print_rows(reading(Path(file.name) if example else file, net))

    doubt = None
    try:
        with (
            hardware.arguments(chains, scheduler, device) as where,
            progress_bar("starting (the first run also compiles)") as show,
        ):
            beliefs = necker.infer(
                net,
                temperature,
                seconds,
                method,
                given=clamps,
                rng=seed,
                threads=threads,
                progress=show,
                **where,
            )
    except necker.NotMixedError as error:
        if error.result is None:
            stop(str(error), NOT_MIXED)
        beliefs, doubt = error.result, str(error)

    if as_json:
        print(json.dumps(probabilities.as_record(beliefs, mixed=not doubt)), flush=True)
    else:
        _print_beliefs(beliefs, mixed=not doubt)
    # A .MAR file has no place for a warning, so an untrusted estimate is not written.
    written = [] if doubt else list(outputs)
    for output in written:
        probabilities.write_beliefs(output, beliefs)
    if plot:
        marginals.plot_beliefs(plot, beliefs, file.name + (": NOT MIXED" if doubt else ""))
        written.append(plot)
    if not as_json:
        print_rows(("wrote", str(path)) for path in written)
    if doubt:
        stop(doubt + (" Nothing was written to -o." if outputs else ""), NOT_MIXED)


def _print_beliefs(beliefs: "Beliefs", mixed: bool) -> None:
    exact = beliefs.method == "exact"

    def figure(value: float, error: float) -> str:
        return f"{value + 0.0:.10g}" if exact else f"{value:.7g} +- {error:.2g}"

    verdict = "" if mixed else "; NOT MIXED, so do not trust these figures or their errors"
    print_rows(
        [
            ("method", f"{beliefs.method}, at temperature {beliefs.temperature:g}{verdict}"),
            ("ln Z", figure(beliefs.log_z, beliefs.log_z_error)),
            ("energy", f"{figure(beliefs.energy, beliefs.energy_error)} on average"),
        ]
    )
    rows = list(islice(beliefs.rows(), MOST_ROWS))
    names = ["variable", *(printable(str(row[0])) for row in rows)]
    values = ["value", *(printable(str(row[1])) for row in rows)]
    figures = [f"probability  {'error':7}"]
    figures += [f"{_probability(p):11}  {error:<7.2g}  {_bar(p)}" for _, _, p, error in rows]
    wide, wider = max(map(len, names)), max(map(len, values))
    print()
    for name, value, rest in zip(names, values, figures, strict=True):
        print(f"{name:{wide}}  {value:{wider}}  {rest}".rstrip())
    if more := beliefs.network.size - len(rows):
        print(f"and {more:,} more: add --json, or -o FILE.csv")


def _probability(p: float) -> str:
    return f"{p:.2e}" if 0 < p < 1e-4 else f"{p:.6f}"


def _bar(p: float) -> str:
    full, empty = "█·" if (sys.stdout.encoding or "").lower().startswith("utf") else "#."
    return (full * round(p * BAR)).ljust(BAR, empty)
