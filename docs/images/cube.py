"""Draw cube.png from necker's own answers about the Necker cube: python docs/images/cube.py"""

from pathlib import Path

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

import necker
from necker.examples import CUBE

SQUARE = np.array([[0, 1], [1, 1], [1, 0], [0, 0]])
CORNERS = np.vstack([SQUARE, SQUARE + np.array([0.5, 0.42])])
NEAR, INK = "#1f5fa8", "#22262b"
SHADE = LinearSegmentedColormap.from_list("near", ["#ffffff", NEAR])
SWEEPS = 1200


def draw_cube(axes, cube, given, title):
    near = necker.infer(cube, given=given).marginals
    for face in (slice(0, 4), slice(4, 8)):
        axes.fill(*CORNERS[face].T, color=NEAR, alpha=0.3 * near[face].mean() ** 2, linewidth=0)
    for ends in zip(*cube.weights.nonzero(), strict=True):
        weight = near[list(ends)].mean()
        colour = str(0.75 - 0.65 * weight)
        axes.plot(
            *CORNERS[list(ends)].T, color=colour, linewidth=0.8 + 2 * weight, zorder=1 + weight
        )
    for name, place, p in zip(cube.names, CORNERS, near, strict=True):
        rim = {"edgecolors": "#e07b00", "linewidths": 2.5} if name in given else {"edgecolors": INK}
        axes.scatter(*place, s=620, color=SHADE(p), zorder=3, **rim)
        ink = "white" if p > 0.6 else INK
        axes.text(*place, f"{name[0]}\n{p:.2f}", ha="center", va="center", size=7.5, color=ink)
    axes.set(aspect="equal", xlim=(-0.2, 1.7), ylim=(-0.18, 1.6), title=title)
    axes.axis("off")


def draw_run(axes, cube):
    chains, states = necker.Chains(cube, chains=1, rng=1983), []
    for _ in range(SWEEPS):
        chains.advance(1, 1.0)
        states.append(chains.states[0])
    axes.imshow(np.transpose(states), cmap=SHADE, aspect="auto", interpolation="nearest")
    axes.set_yticks([1.5, 5.5], ["A B C D near", "E F G H near"])
    axes.set_xlabel("sweeps of one chain, with no evidence: it flips between two whole readings")
    axes.tick_params(axis="y", length=0)


cube = necker.read(CUBE)
figure = Figure(figsize=(9, 4.5), dpi=140, layout="constrained")
panels = figure.subplot_mosaic("abc;ddd", height_ratios=[3.6, 1])
draw_cube(panels["a"], cube, {}, "P(corner is near), no evidence")
draw_cube(panels["b"], cube, {"A_near": True}, "given that A is near")
draw_cube(panels["c"], cube, {"A_near": False}, "given that A is far")
draw_run(panels["d"], cube)
figure.savefig(Path(__file__).with_name("cube.png"))
