"""The command line: parse, call, print.

Command modules import NumPy and the rest inside their functions, so that `--help` is instant.
"""

import atexit
import gc
from collections.abc import Callable
from typing import Annotated

import typer

from necker import __version__
from necker.cli import classify, explain, infer, paper, sample, solve, tables, train, vision
from necker.cli.exits import guarded

COMMANDS: list[Callable[..., None]] = [
    solve.solve,
    infer.infer,
    sample.sample,
    tables.fill,
    tables.learn,
    train.train,
    classify.classify,
    explain.explain,
    vision.denoise,
    vision.stereo,
    vision.segment,
    paper.paper,
]

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in COMMANDS:
    app.command()(guarded(command))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"necker {__version__}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def necker(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Perceptual inference with networks of true-or-false units."""


def main() -> None:
    """Run the command that the arguments name."""
    # Numba's import leaves so many objects that collecting them is a quarter of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    app(prog_name="necker")
