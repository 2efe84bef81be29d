"""Presolve: a smaller or better-scaled network with the same best energy.

Units are removed by the star-triangle and domination rules of max-cut kernelisation (Lange, Andres
& Swoboda 2019; Rehfeldt, Koch & Shinano 2023). Ours: capping penalties that rounding would blur.
"""
