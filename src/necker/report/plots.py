"""Plots written to files. Matplotlib is slow to import, so it loads only to draw."""

from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from necker.atomic import check_suffix, replacing
from necker.model.arrays import Floats
from necker.model.objective import Objective

SUFFIXES = (".png", ".svg", ".pdf")


def new_figure(width: float, height: float) -> Any:
    """An empty Matplotlib figure, whose size is in inches."""
    from matplotlib.figure import Figure

    return Figure((width, height), dpi=150, layout="constrained")


def style(axes: Any, title: str = "", **font: Any) -> None:
    """Give `axes` a title on the left, and no frame above or to the right."""
    axes.set_title(title, loc="left", parse_math=False, **font)
    axes.spines[["top", "right"]].set_visible(False)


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
    times, values = np.maximum(history[:, 0], 1e-6), history[:, 1]
    figure = new_figure(7, 4.2)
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
        axes.xaxis.set_major_formatter("{x:g}")
    else:
        axes.set_xlim(left=0)
    better = "higher" if objective.sense == "max" else "lower"
    axes.set(xlabel="seconds", ylabel=f"best {objective.name} so far ({better} is better)")
    style(axes, title)
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right" if objective.sense == "max" else "upper right")
    save_figure(path, figure)
