"""Lifting: recover linear rows from the squared penalties that a QUBO was built with.

The usual way to a QUBO adds slack bits to each row, and then P (a'x - b)^2 to the objective
(Glover, Kochenberger & Du 2019). Undoing it is ours. The links of such terms form a Gram matrix,
which is taken apart by pivoting on slack bits, by low-rank factoring, and by covering with cliques.
Nothing rests on a reading being right, since every state is judged by the network's own energy.
"""
