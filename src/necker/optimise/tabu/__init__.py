"""Local searches with memory, for the structures on which they beat annealing.

NuMVC (Cai, Su, Luo & Sattar 2013) serves independent sets. TabuCol (Hertz & de Werra 1987) serves
one-of-k groups with conflicts, and robust tabu search (Taillard 1991) quadratic assignment, both
inside a memetic algorithm (Galinier & Hao 1999). Ours: reading each structure off a network's
terms. The searches only propose states, which the network's own energy judges.
"""
