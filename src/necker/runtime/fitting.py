"""What every estimator needs: seeds, progress bars, and settings in model files."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np

from necker.runtime.budget import Budget

# Takes the name of a stage of work, and the share of it that is done.
StageProgress = Callable[[str, float], None]


def generator(random_state: Any) -> np.random.Generator:
    """A generator from anything that scikit-learn or NumPy takes for a seed."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31, size=4)
    return np.random.default_rng(random_state)


def check_amount(value: Any, label: str) -> float:
    """`value` as a float, if it is finite and not negative."""
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise ValueError(f"{label} must be a number from 0 up; got {value!r}")
    return float(value)


@contextmanager
def working(verbose: Any) -> Iterator[tuple[Budget, StageProgress]]:
    """A budget, and `progress(stage, share)`: a bar, or `verbose` if that is callable."""
    with Budget() as budget:
        if callable(verbose) or not verbose:
            yield budget, verbose or (lambda stage, share: None)
        else:
            from rich import console, progress

            with progress.Progress(console=console.Console(stderr=True), transient=True) as bar:
                task = bar.add_task("starting", total=1.001)
                yield (
                    budget,
                    lambda stage, share: bar.update(task, description=stage, completed=share),
                )
    budget.raise_if_interrupted()


def plain_settings(estimator: Any) -> dict[str, Any]:
    """The constructor's arguments, less those that are objects and not values."""
    names = inspect.signature(type(estimator)).parameters
    settings = {name: getattr(estimator, name) for name in names} | {"verbose": False}
    if not isinstance(settings["random_state"], Integral):
        settings["random_state"] = None
    return settings
