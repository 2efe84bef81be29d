"""Probabilities by sampling: tempering across the lanes, with checks that refuse when in doubt.

A *chain* is one state at one temperature, in one lane. A *ladder* has a chain at each *rung*, and
they swap temperatures; plain sweeps are ladders of one rung. A *team* is a set of ladders with one
kind of start. Teams share nothing, and the checks compare them.
"""

from necker.inference.parallel_tempering.questions import draw, estimate

__all__ = ["draw", "estimate"]
