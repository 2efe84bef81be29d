"""Importance sampling from a weighted mini-bucket bound (Liu, Fisher & Ihler 2015).

Chains move badly among tables that are nearly or wholly deterministic, as in a Bayes net. These
proposals need no moves, and their weights have a known ceiling, so no mode can hide from them and
their errors need no faith in mixing. Ours are the rule by which the buckets grow, and the choice
between a causal order and a min-fill one.
"""
