"""Options that several kinds of command take, and that mean the same in each."""

from typing import Any

from click import IntRange

from necker.cli.parsing import COUNT, PATH, Option

SEED = Option("--seed N", "Fix the random numbers.", type=IntRange(min=0))
THREADS = Option("--threads N", "Cores to use. By default, all.", type=COUNT)
JSON = Option("--json", "Print the result as JSON.", name="as_json")


def output(placeholder: str, help: str, **details: Any) -> Option:
    """Where the result goes."""
    return Option(f"-o --output {placeholder}", help, type=PATH, **details)


def plot(what: str) -> Option:
    """Where a chart of the run goes."""
    return Option("--plot FILE", f"Draw {what} (.png, .svg, .pdf).", type=PATH)
