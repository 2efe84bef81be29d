"""Probabilities by sampling: tempering across the lanes, with checks that refuse when in doubt."""

from necker.inference.tempering.questions import draw, estimate

__all__ = ["draw", "estimate"]
