"""Crossover: a better state from the parts on which several good ones differ.

Partition crossover (Tinós, Whitley & Chicano 2015) flips the clusters of Houdayer's move at zero
temperature. Genetic renormalisation (Houdayer & Martin 1999) anneals the network of the blocks that
move together. On planar graphs the two do most of the work. Ours: a large lattice is renormalised
in tiles that share no link, each with its own seed, so threads do not change the result.
"""
