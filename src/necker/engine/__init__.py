"""Single-site Markov chain sweeps over a network: Gibbs (heat bath) and Metropolis updates.

Gibbs updates (Geman & Geman 1984) are Eq 3 of Hinton & Sejnowski (1983); the other rule is that of
Metropolis et al. (1953). A unit's gap is its local field: the energy with it off less the energy
with it on. `choice` picks one `Strategy` for a network:

MultiSpin       most graphs: 64 replicas to a word, with each gap summed along the links
Chromatic       the same from 250,000 units on, with each colour of the graph split among threads
DenseFields     many links to a unit: cached local fields, to which a flip adds one matrix row
SparseFields    short anneals of large graphs: cached local fields of a few long chains
Scalar          up to four chains, or a random scan: one chain at a time, in float64
BlockGibbs      groups and factor tables: a group is drawn as one variable
gpu/            chromatic and cached-field sweeps in CUDA

`sample` keeps the Boltzmann distribution. `search` rereads a table of noise, which is three to four
times quicker and slightly biased, so it never gives samples.
"""
