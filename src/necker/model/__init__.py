"""Values: graphs, networks and the conventions in which users state them.

A network is a Markov random field over two-valued units: an Ising model or a QUBO, which may also
have one-hot groups and factor tables. It keeps its author's convention, bits or spins, because
converting would round small terms away beside large ones.
"""
