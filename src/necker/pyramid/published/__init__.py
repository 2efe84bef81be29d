"""The five networks of Honavar and Uhr (1989) as published, with the paper's way of training.

The node function, thresholds, class wiring and plateau test are ours: the paper leaves them open.
"""

from necker.pyramid.published.network import VARIANTS, PublishedPyramid
from necker.pyramid.published.proposals import LearnedRating, by_competition, by_information
from necker.pyramid.published.protocol import Epoch, Training, TrainingRun, levelled_off

__all__ = [
    "VARIANTS",
    "Epoch",
    "LearnedRating",
    "PublishedPyramid",
    "Training",
    "TrainingRun",
    "by_competition",
    "by_information",
    "levelled_off",
]
