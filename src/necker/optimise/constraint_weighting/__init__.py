"""Constraint weighting: simulated annealing of a program, with a weight on each hard row.

A row costs its weight times its violation. The weight rises while the row resists mending, as in
the breakout method (Morris 1993) and in Feasibility Jump (Luteberget & Sartor 2023), and falls
while the state is feasible. A move that rows refuse grows into an ejection chain (Glover 1996).
Ours are the rule for the weights, and temperatures that follow where good states were found.

`search` runs the rounds, whose tasks `planning` draws and `annealing` carries out. The kernels are
in `sweeps`, `ejection_chains` and `walk`, over the records of `layout`.
"""
