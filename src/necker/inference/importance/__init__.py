"""Probabilities from independent states, proposed by an elimination whose tables are kept small.

Chains move badly among tables that are nearly or wholly deterministic, as in a Bayes net. These
proposals need no moves, and their weights have a known ceiling, so no well can hide from them.
"""

from necker.inference.importance.weighing import FEWEST_ACCEPTED, Weighing

__all__ = ["FEWEST_ACCEPTED", "Weighing"]
