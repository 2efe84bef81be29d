"""Seeing: local features give each pixel evidence, and a grid settles on a reading."""

from necker.vision.denoising.restoration import Restoration, denoise
from necker.vision.disparity.stereo import Depth, stereo
from necker.vision.mrf.label_grid import GridBeliefs, LabelGrid, Labelling
from necker.vision.segmentation.segmenter import Segmentation, Segmenter
from necker.vision.segmentation.training import segment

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
