"""`necker sample`: states of a model, each as often as it is likely."""

from pathlib import Path
from typing import Annotated

from typer import Option

import necker
from necker.cli import hardware, models, options, tables
from necker.cli.exits import NOT_MIXED, stop
from necker.cli.printing import print_rows, reading
from necker.cli.progress import progress_bar


def sample(
    output: Annotated[
        Path,
        Option(
            "-o",
            "--output",
            metavar="OUT",
            help="Write .csv or .tsv, with a column for each variable, or .npy, with one a unit.",
        ),
    ],
    file: models.File = None,
    n: Annotated[int, Option("-n", metavar="N", min=1, help="The number of draws.")] = 1000,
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
    plot: Annotated[
        Path | None,
        Option(
            metavar="PNG", help="Draw the marginals, and how sampling mixed (.png, .svg, .pdf)."
        ),
    ] = None,
) -> None:
    """Draw states, each as often as it is likely; or new rows from a model that learn wrote.

    If sampling cannot vouch for its draws in time, none are written and the exit code is 3.
    """
    from necker.files import probabilities
    from necker.report import marginals, plots
    from necker.store import is_model_file

    file = models.choose_file(file, example)
    if is_model_file(file):
        hardware_chosen = chains or scheduler or device
        if given or evidence or plot or hardware_chosen or temperature != 1 or method != "auto":
            raise ValueError("a learned model takes only -n, -o and --seed")
        return tables.sample_rows(file, output, n, seed)
    probabilities.check_suffix(output, probabilities.DRAW_SUFFIXES)
    if plot:
        plots.check_suffix(plot)
    how = {"maximize": maximize, "vartype": vartype, "problem": problem}
    net = models.read_model(file, [output, plot], evidence, no_evidence, format, **how)
    clamps = options.parse_given(net, given)
    print_rows(reading(Path(file.name) if example else file, net))
    try:
        with (
            hardware.arguments(chains, scheduler, device) as where,
            progress_bar("starting (the first run also compiles)") as show,
        ):
            draws = necker.sample(
                net,
                n,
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
        if plot and error.result:
            marginals.plot_draws(plot, error.result, f"{file.name}: NOT MIXED")
        stop(f"{error} No draws were written.", NOT_MIXED)

    probabilities.write_draws(output, draws)
    if plot:
        marginals.plot_draws(plot, draws, file.name)
    print_rows(
        [
            ("method", f"{draws.method}, at temperature {draws.temperature:g}"),
            ("draws", f"{len(draws):,}, with mean energy {draws.energies.mean():.7g}"),
            *(("wrote", str(path)) for path in (output, plot) if path),
        ]
    )
