"""Simulated annealing (Kirkpatrick, Gelatt & Vecchi 1983), with a population and with restarts.

Ours: the schedule is read off the costs of flips in a local minimum. Selection among the chains is
worth about three times the sweeps on random graphs, but on planar ones it destroys the variety that
crossover needs, so a first round tests which kind of graph it has.
"""
