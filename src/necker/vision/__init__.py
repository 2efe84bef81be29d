"""Seeing: local features give each pixel evidence, and a grid settles on a reading."""

from necker.vision.depth import Depth, stereo
from necker.vision.grid import GridBeliefs, LabelGrid, Labelling
from necker.vision.restoring import Restoration, denoise
from necker.vision.segmenter import Segmentation, Segmenter
from necker.vision.segmenting import segment

__all__ = [
    "Depth",
    "GridBeliefs",
    "LabelGrid",
    "Labelling",
    "Restoration",
    "Segmentation",
    "Segmenter",
    "denoise",
    "segment",
    "stereo",
]
