"""Time imports, help and every command on a tiny input, where starting up is all the cost.

    uv run --group peers python benchmarks/width_start.py [WORD ...]

WORD is any of floor, solve, commands and first. The last times runs with an empty kernel cache.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from side_by_side import NECKER, print_head, print_row

from necker.examples.drawings import write_drawings

PEER_IMPORT = "import dimod, dwave.samplers"
PEER_SOLVE = f"""
{PEER_IMPORT}, numpy as np
rows = np.loadtxt("graph.txt", skiprows=1)
bqm = dimod.BQM.from_ising({{}}, {{(i, j): w for i, j, w in rows}})
print(dwave.samplers.SimulatedAnnealingSampler().sample(bqm, num_reads=10).first)
"""
SOLVE = "solve graph.txt --format maxcut"
# Later commands use the models that earlier ones write.
COMMANDS = [
    ("infer graph.txt --format maxcut", "10 units"),
    ("sample graph.txt --format maxcut -o draws.csv", "10 units"),
    ("fill table.csv -o filled.csv", "30 rows"),
    ("learn table.csv -o table.necker", "30 rows"),
    ("train drawings -o drawings.necker", "12 images"),
    ("classify drawings.necker drawings/cup/000.png", "1 image"),
    ("explain drawings.necker -o page.html", "a small model"),
    ("denoise left.png -o clean.png", "32 by 24"),
    ("stereo left.png right.png -d 3 -o depth.png", "32 by 24"),
    ("segment left.png strokes.png -o parts.png", "32 by 24"),
    ("paper cube --quick -o paper", "1 experiment"),
]


def write_inputs():
    rng = np.random.default_rng(0)
    links = np.column_stack([np.add(np.triu_indices(10, 1), 1).T, rng.choice([-1, 1], 45)])
    np.savetxt("graph.txt", links, "%d", header="10 45", comments="")
    rows = [f"{'ab'[k % 2]},{k % 2 + rng.random():.2f}" for k in range(29)]
    Path("table.csv").write_text("\n".join(["kind,size", *rows, "a,"]))
    write_drawings("drawings", per_class=2, rng=0)
    left = np.uint8(rng.integers(0, 60, (24, 32)) + 190 * (np.arange(32) > 15))
    strokes = np.zeros((24, 32, 4), np.uint8)
    strokes[5:20, 4:6], strokes[5:20, 26:28] = (255, 0, 0, 255), (0, 0, 255, 255)
    for name, pixels in {"left": left, "right": np.roll(left, -2, 1), "strokes": strokes}.items():
        Image.fromarray(pixels).save(f"{name}.png")


def python(code):
    return [sys.executable, "-c", code]


def floor():
    for code in ("pass", "import numba", "import sklearn.base"):
        print_row(f"`python -c '{code}'`", "for scale", "", python(code), {})
    print_row(
        "`import necker`", "Python", "", python("import necker"), {"dimod": python(PEER_IMPORT)}
    )
    print_row("`--help`", "command line", "", [NECKER, "--help"], {})


def solve():
    peers = {"dwave-samplers": python(PEER_SOLVE)}
    print_row("`solve`", "command line", "10 units", [NECKER, *SOLVE.split()], peers)


def commands():
    for line, size in COMMANDS:
        print_row(f"`{line.split()[0]}`", "command line", size, [NECKER, *line.split()], {})


def first():
    for line, size in [(SOLVE, "10 units"), ("solve --example", "256 units"), *COMMANDS[2:5:2]]:
        cold = ["sh", "-c", f'NUMBA_CACHE_DIR=$(mktemp -d cache.XXXXXX) "$0" {line}', NECKER]
        print_row(f"`{line.split()[0]}`, first run", "command line", size, cold, {})


if __name__ == "__main__":
    parts = {part.__name__: part for part in (floor, solve, commands, first)}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_inputs()
        print_head()
        for word in sys.argv[1:] or parts:
            parts[word]()
