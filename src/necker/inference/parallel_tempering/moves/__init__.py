"""The moves of a sparse network, beyond sweeps of single flips. Each keeps the distribution."""

from typing import NamedTuple

from necker.inference.parallel_tempering.moves.joint_flips import FlipSets
from necker.inference.parallel_tempering.moves.scan import Scan
from necker.inference.parallel_tempering.moves.wolff import WolffBuffers


class Moves(NamedTuple):
    """One step: a flip of Wolff's unless `wolff` is empty, then the turns of the `scan`.

    The `sets` that it flips jointly are strongly linked units, or Houdayer's clusters.
    """

    scan: Scan
    wolff: WolffBuffers
    sets: FlipSets
