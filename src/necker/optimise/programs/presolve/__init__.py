"""Presolve for integer programs (Savelsbergh 1994; Achterberg et al. 2020).

Ours is the removal of slack that is spread over several bits, which local search cannot move.
"""

from necker.optimise.programs.presolve.reduced import ReducedProgram, presolve

__all__ = ["ReducedProgram", "presolve"]
