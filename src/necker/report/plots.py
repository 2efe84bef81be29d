"""Plots written to files. Matplotlib is slow to import, so it loads only to draw."""

from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from necker.atomic import check_suffix, replacing
from necker.model.arrays import Floats
from necker.model.objective import Objective

SUFFIXES = (".png", ".svg", ".pdf")


def save_figure(path: Path, figure: Any) -> None:
    """Write a Matplotlib figure, in the form that the suffix names."""
    check_suffix(path, SUFFIXES)
    # Its PDF writer turns a failed write into an AttributeError.
    figure.savefig(content := BytesIO(), format=path.suffix[1:].lower())
    with replacing(path) as draft:
        draft.write_bytes(content.getbuffer())


def plot_history(
    path: Path,
    history: Floats,
    seconds: float,
    objective: Objective,
    title: str,
    target: float | None = None,
) -> None:
    """Draw the best value so far against time, from rows of (seconds, value)."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import FuncFormatter

    times, values = np.maximum(history[:, 0], 1e-6), history[:, 1]
    figure = Figure(figsize=(7, 4.2), dpi=150, layout="constrained")
    axes = figure.subplots()
    axes.step([*times, max(seconds, times[-1])], [*values, values[-1]], where="post")
    found = int(np.argmax(values == values[-1]))
    label = f"best: {values[-1]:.12g}, after {times[found]:.2g} s"
    axes.plot(times[found], values[-1], "o", color="C0", label=label)
    if target is not None:
        axes.axhline(target, color="C1", linestyle="--", label=f"target: {target:.12g}")
    # Most of the gain comes early, so a wide span of time is drawn on a logarithmic axis.
    if seconds > 30 * times[0]:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(FuncFormatter(lambda time, _: f"{time:g}"))
    else:
        axes.set_xlim(left=0)
    better = "higher" if objective.sense == "max" else "lower"
    axes.set(xlabel="seconds", ylabel=f"best {objective.name} so far ({better} is better)")
    axes.set_title(title, loc="left", parse_math=False)
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right" if objective.sense == "max" else "upper right")
    save_figure(path, figure)
