"""Experiments on Honavar & Uhr (1989), with the networks of `necker.pyramid.published`."""
