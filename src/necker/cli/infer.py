"""`necker infer`: the probability of each value of each variable, and log Z."""

import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import necker
from necker import examples
from necker.atomic import check_suffix
from necker.cli import networks, options, outputs
from necker.cli.exits import NOT_MIXED, stop
from necker.cli.parsing import Option, command, path
from necker.cli.printing import print_rows, print_table

if TYPE_CHECKING:
    from necker.inference.beliefs import Beliefs

MOST_ROWS = 1000
BAR = 24
EXAMPLE = Option("--example", "Use the Necker cube that ships with necker.")


@command(
    path("file", required=False),
    EXAMPLE,
    *networks.SAMPLING,
    options.JSON,
    options.output("OUT", "Write .MAR, .PR, .csv, .tsv or .json. May be repeated.", multiple=True),
    networks.MIXING_PLOT,
    *networks.SHARED,
)
def infer(
    file: Path | None,
    example: bool,
    given: Sequence[str],
    as_json: bool,
    output: Sequence[Path],
    plot: Path | None,
    seed: int | None,
    reading: dict[str, Any],
    hardware: dict[str, Any],
    **question: Any,
) -> None:
    """Give the probability of each variable's values, and log Z.

    FILE is a UAI model, hypotheses in TOML, or any file that solve reads. The answer is exact where
    the model allows, and otherwise sampled, with standard errors. If sampling cannot vouch for its
    answer within --seconds (by default, 60), the exit code is 3.
    """
    from necker.files import probabilities

    file = networks.choose_file(file, example, examples.CUBE)
    for each in output:
        check_suffix(each, probabilities.BELIEF_SUFFIXES)
    net = networks.read(file, reading, output, plot)
    if not as_json:
        networks.print_reading(file, example, net, given)
    doubt = None
    try:
        with networks.running(net, given, hardware) as run:
            beliefs = necker.infer(net, rng=seed, **question, **run)
    except necker.NotMixedError as error:
        if error.result is None:
            stop(str(error), NOT_MIXED)
        beliefs, doubt = error.result, str(error)

    if as_json:
        print(probabilities.as_json(beliefs, mixed=not doubt), flush=True)
    else:
        _print_beliefs(beliefs, mixed=not doubt)
    # A .MAR file has no place for a warning, so an untrusted estimate is not written.
    written = () if doubt else output
    with outputs.writing(*written, plot, quiet=as_json):
        for each in written:
            probabilities.write_beliefs(each, beliefs)
        if plot:
            from necker.report.marginals import plot_beliefs

            plot_beliefs(plot, beliefs, file.name + (": NOT MIXED" if doubt else ""))
    if doubt:
        stop(doubt + (" Nothing was written to -o." if output else ""), NOT_MIXED)


def _print_beliefs(beliefs: "Beliefs", mixed: bool) -> None:
    exact = beliefs.method == "exact"

    def figure(value: float, error: float) -> str:
        return f"{value + 0.0:.10g}" if exact else f"{value:.7g} +- {error:.2g}"

    verdict = "" if mixed else "; NOT MIXED, so do not trust these figures or their errors"
    print_rows(
        [
            ("method", f"{beliefs.method}, at temperature {beliefs.temperature:g}{verdict}"),
            ("ln Z", figure(round(beliefs.log_z, 12), beliefs.log_z_error)),
            ("energy", f"{figure(beliefs.energy, beliefs.energy_error)} on average"),
        ]
    )
    rows = [
        (str(name), str(value), _probability(p), f"{error:<7.2g}", _bar(p))
        for name, value, p, error in islice(beliefs.rows(), MOST_ROWS)
    ]
    print()
    print_table([("variable", "value", "probability", "error", ""), *rows])
    if more := beliefs.network.size - len(rows):
        print(f"and {more:,} more: add --json, or -o FILE.csv")


def _probability(p: float) -> str:
    return f"{p:.2e}" if 0 < p < 1e-4 else f"{p:.6f}"


def _bar(p: float) -> str:
    full, empty = "█·" if (sys.stdout.encoding or "").lower().startswith("utf") else "#."
    return (full * round(p * BAR)).ljust(BAR, empty)
