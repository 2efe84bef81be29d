"""Sweeps with cached local fields: each chain keeps its units' gaps, and only a flip updates them.

A refused flip then costs one comparison (Isakov et al. 2015). Ours is that the gaps are whole
numbers, which never drift, and that 64 units of one chain are tested at once.
"""
