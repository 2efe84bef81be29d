"""Presolve: a smaller or better-scaled network with the same best energy.

Units are removed by the series, star-triangle and domination rules, as in the kernelisation of
max-cut. Ours: capping the penalties that rounding would blur.
"""
