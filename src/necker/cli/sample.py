"""`necker sample`: states of a model, each as often as it is likely."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import necker
from necker import examples
from necker.atomic import check_suffix
from necker.cli import infer, networks, options, outputs
from necker.cli.parsing import COUNT, Option, command, options_given, path
from necker.cli.printing import print_rows
from necker.cli.progress import progress_bar
from necker.wording import counted

if TYPE_CHECKING:
    from necker.inference.beliefs import Draws

_FOR_LEARNED_MODELS = {"-n", "-o", "--seed", "--threads"}


@command(
    path("file", required=False),
    infer.EXAMPLE,
    Option("-n N", "The number of draws. By default, 1,000.", type=COUNT, default=1000),
    options.output(
        "OUT",
        "Write .csv or .tsv, with a column for each variable, or .npy, with one for each unit. "
        "May be repeated.",
        multiple=True,
        required=True,
    ),
    *networks.SAMPLING,
    networks.MIXING_PLOT,
    *networks.SHARED,
)
def sample(
    file: Path | None,
    example: bool,
    output: Sequence[Path],
    given: Sequence[str],
    plot: Path | None,
    seed: int | None,
    reading: dict[str, Any],
    hardware: dict[str, Any],
    **question: Any,
) -> None:
    """Draw states by their probability, or new rows of a table.

    FILE is anything that infer reads, or a model that learn wrote, whose rows go to .csv, .tsv,
    .xlsx or .parquet. If sampling cannot vouch for its draws within --seconds (by default, 60),
    none are written and the exit code is 3.
    """
    from necker.files import probabilities
    from necker.store import is_model_file

    file = networks.choose_file(file, example, examples.CUBE)
    if is_model_file(file):
        return _sample_rows(file, output, question["n"], seed, question["threads"])
    for each in output:
        check_suffix(each, probabilities.DRAW_SUFFIXES)
    net = networks.read(file, reading, output, plot)
    networks.print_reading(file, example, net, given)
    try:
        with networks.running(net, given, hardware) as run:
            draws = necker.sample(net, rng=seed, **question, **run)
    except necker.NotMixedError as error:
        if error.result:
            with outputs.writing(plot):
                _draw(plot, error.result, f"{file.name}: NOT MIXED")
        raise

    print_rows(
        [
            ("method", f"{draws.method}, at temperature {draws.temperature:g}"),
            ("draws", f"{len(draws):,}, with mean energy {draws.energies.mean():.7g}"),
        ]
    )
    with outputs.writing(*output, plot):
        for each in output:
            probabilities.write_draws(each, draws)
        _draw(plot, draws, file.name)


def _draw(plot: Path | None, draws: "Draws", title: str) -> None:
    if plot:
        from necker.report.marginals import plot_draws

        plot_draws(plot, draws, title)


def _sample_rows(
    file: Path, output: Sequence[Path], n: int, seed: int | None, threads: int | None
) -> None:
    import pandas as pd

    from necker import loading, store
    from necker.files.tables import new_rows
    from necker.imputation.imputer import TableImputer

    if others := sorted(options_given() - _FOR_LEARNED_MODELS):
        raise ValueError(
            f"a learned model takes only -n, -o, --seed and --threads, not {others[0]}"
        )
    for each in output:
        check_suffix(each, new_rows.SUFFIXES)
    outputs.check(output, None, [file])
    if (stored := store.read(file)).kind == "BoltzmannImputer":
        model = store.rebuilt(TableImputer, stored, file)  # without importing scikit-learn
    elif not hasattr(model := loading.estimator_of(stored, file), "sample"):
        raise ValueError(f"{file}: a {stored.kind} draws no rows")
    model.random_state, model.threads = seed, threads
    with progress_bar("drawing rows"):
        rows = model.sample(n)
    rows = pd.DataFrame(rows, columns=getattr(model, "feature_names_in_", None))
    empty = ", ".join(map(str, rows.columns[rows.isna().all()]))
    print_rows([("draws", counted(n, "new row"))])
    if empty:
        print_rows([("empty", f"{empty}: not modelled, or too rare to show")])
    with outputs.writing(*output):
        for each in output:
            new_rows.write_rows(each, rows, getattr(model, "notes_", {}))
