"""Parallel tempering (Geyer 1991; Hukushima & Nemoto 1996), and plain Gibbs sampling beside it.

Swaps follow the non-reversible even-odd scheme of Syed et al. (2022). Ours are the layout, with a
temperature to each SIMD lane, and the search for modes that the chains miss.

A *chain* is one state at one temperature, in one lane. A *ladder* has a chain at each *rung*;
Gibbs sampling is ladders of one rung. A *superchain* is a set of ladders with one kind of start.
Superchains share nothing, and the diagnostics compare them. Half start in modes that annealing
found and half at random, because agreement among random starts proves nothing.

`runs.py` steers `ladders.py`, which calls the kernels of `rounds.py` and `moves/`.
"""
