"""Annealing within cardinality constraints, which are declared or recognised in penalty terms.

Moves are Kawasaki's (1966) exchange, the pairwise swap of a permutation, and for tours 2-opt (Croes
1958) and the exchange of two segments. Ours: finding the constraints as cliques of repulsion, and
deciding when that reading is beyond doubt. In this package a *rule* is one such constraint.
"""
