"""The five networks of Honavar and Uhr (1989) as published, with the paper's way of training."""

from necker.pyramid.published.network import VARIANTS, PublishedPyramid
from necker.pyramid.published.proposals import LearnedRating, by_competition, by_information
from necker.pyramid.published.protocol import Epoch, Run, Training, levelled_off

__all__ = [
    "VARIANTS",
    "Epoch",
    "LearnedRating",
    "PublishedPyramid",
    "Run",
    "Training",
    "by_competition",
    "by_information",
    "levelled_off",
]
