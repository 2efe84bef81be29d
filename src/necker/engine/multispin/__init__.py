"""Multi-spin coding across replicas: a word holds one unit's state in 64 independent chains.

Packing spins into words is due to Jacobs & Rebbi (1981); Isakov et al. (2015) anneal replicas so.
They add with bitwise logic, which suits only small whole weights. Ours is that the word masks a
vector addition, in the narrowest lanes that each unit's gap fits, so any weights serve.
"""
