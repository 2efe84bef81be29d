"""Small problems that ship with the package."""

from pathlib import Path

CUBE = Path(__file__).with_name("cube.toml")
MAXCUT = Path(__file__).with_name("torus.txt")
