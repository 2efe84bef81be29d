"""Whether sampling can be trusted, given the diagnoses of Gibbs sampling and of tempering."""

import numpy as np

from necker.inference.parallel_tempering.diagnostics.convergence import Diagnosis

# Two runs agree on a probability within so many standard errors and this much more.
_SIGMAS, _SLACK = 7, 0.01


def gibbs_mixes(gibbs: Diagnosis, tempering: Diagnosis) -> bool:
    """Whether Gibbs sampling passes its checks, and agrees with tempering if that passes too."""
    if not (gibbs.passed and tempering.passed):
        return gibbs.passed
    (first, error), (second, other) = gibbs.frequencies, tempering.frequencies
    return bool((abs(first - second) <= _SIGMAS * np.hypot(error, other) + _SLACK).all())


def objection_to_estimate(gibbs: Diagnosis, tempering: Diagnosis) -> str:
    """Why marginals and log Z cannot be trusted, or "" if they can.

    Tempering must pass for the sake of log Z. It needs round trips unless Gibbs sampling mixes.
    """
    if tempering.failure or tempering.has_mixed or gibbs_mixes(gibbs, tempering):
        return tempering.failure
    trips = tempering.figures["round trips"]
    return f"only {trips:.0f} replicas crossed the ladder of temperatures"


def gibbs_can_draw(gibbs: Diagnosis, tempering: Diagnosis, is_current: bool) -> bool:
    """Whether Gibbs sampling can be trusted for draws.

    `is_current` says that Gibbs sampling started from the ladders' latest states, if any.

    Ladders may disagree because they are slow, or because one has found a mode that the initial
    states lack. Gibbs sampling forgets a start from them in the first case only.
    """
    return (tempering.passed or is_current) and gibbs_mixes(gibbs, tempering)


def objection_to_draws(gibbs: Diagnosis, tempering: Diagnosis, is_current: bool) -> str:
    """Why neither run can be trusted for draws, or "" if one can."""
    if gibbs_can_draw(gibbs, tempering, is_current):
        return ""
    if gibbs.failure and not tempering.is_judged:
        return gibbs.failure
    return objection_to_estimate(gibbs, tempering)
