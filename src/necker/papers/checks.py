"""Ways to judge a measurement. Tolerances come from sample sizes, never from the outcome."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, bdtrc, chdtrc, stdtrit

from necker.report.findings import Check

FALSE_ALARM = 1e-5  # how often one check of a true equality may fail
SIGNIFICANCE = 0.01  # how often one check of a difference may pass when there is none
ROUNDING = 1e-9


def close(label: str, expected: float, measured: float, tolerance: float = ROUNDING) -> Check:
    """For figures that involve no sampling."""
    holds = bool(abs(measured - expected) <= tolerance)
    return Check(label, float(expected), float(measured), f"within {tolerance:g}", holds)


def below(label: str, limit: float, measured: float) -> Check:
    """For a bound that involves no sampling."""
    return Check(label, f"at most {limit:.4g}", float(measured), "a bound", bool(measured <= limit))


def rate(label: str, expected: float, events: ArrayLike) -> Check:
    """Independent true-or-false `events` against their probability, by the exact binomial test."""
    count = np.size(events)
    hits = int(np.sum(events))
    tail = min(bdtr(hits, count, expected), bdtrc(hits - 1, count, expected))
    error = np.sqrt(expected * (1 - expected) / count)
    rule = f"binomial test, n = {count:,}, standard error {error:.2g}"
    return Check(label, float(expected), hits / count, rule, bool(2 * tail > FALSE_ALARM))


def mean(label: str, expected: float, values: ArrayLike, slack: float = 0.0) -> Check:
    """The mean of independent `values`; `slack` is for a claim that is itself approximate."""
    values = np.asarray(values, float)
    errors = -stdtrit(values.size - 1, FALSE_ALARM / 2)
    tolerance = errors * values.std(ddof=1) / np.sqrt(values.size) + slack
    holds = bool(abs(values.mean() - expected) <= tolerance)
    rule = f"within {tolerance:.2g}, n = {values.size:,}"
    return Check(label, float(expected), float(values.mean()), rule, holds)


def fits(label: str, expected: ArrayLike, counts: ArrayLike, control: bool = False) -> Check:
    """Counts against probabilities, by chi-squared. A `control` holds if it does not fit."""
    counts, shares = np.asarray(counts), np.asarray(expected)
    wanted = shares * counts.sum()
    p = chdtrc(len(counts) - 1, ((counts - wanted) ** 2 / wanted).sum())
    rule = f"{'must miss: ' * control}chi-squared, n = {counts.sum():,}, p = {p:.2g}"
    found = (counts / counts.sum()).tolist()
    return Check(label, shares.tolist(), found, rule, bool(p > FALSE_ALARM) != control)


def beats(label: str, expected: Any, measured: Any, higher: ArrayLike, lower: ArrayLike) -> Check:
    """Whether `higher` is above `lower` in paired trials, by the one-sided sign test."""
    wins, losses = int(np.greater(higher, lower).sum()), int(np.less(higher, lower).sum())
    p = bdtr(losses, wins + losses, 0.5) if wins else 1.0
    rule = f"sign test: {wins:,} to {losses:,}, of {np.size(higher):,}"
    return Check(label, expected, measured, rule, bool(p < SIGNIFICANCE))
