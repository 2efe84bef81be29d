"""A pairwise Markov random field on a grid of pixels (Geman & Geman 1984).

`prior` has the neighbourhood and the Potts or truncated linear prices, `checkerboard` the Gibbs
sweeps, `coarsening` the graphs of merged pixels, and `multiscale` coarse-to-fine simulated
annealing. `label_grid` is the public face.

The grid has its own sweeps, since it puts 64 pixels of one chain in the lanes where `engine` puts
64 chains. Ours are that layout, and coarse levels that follow the strongest links.
"""
