"""Segmentation from strokes with a contrast-sensitive Potts model (Boykov & Jolly 2001).

A pixel's costs come from `colour`, `texture` and the `geodesic` distance to the strokes. `crf`
minimises the energy, `training` alternates that with refitting the classes, as GrabCut does
(Rother, Kolmogorov & Blake 2004), and `segmenter` keeps the result for other images.

Ours are annealing in place of graph cuts, grown texture features, and a confidence that rests on
the strokes alone, since models refitted to the labels would agree with any labels.
"""
