"""Gibbs sampling on a factor graph (Geman & Geman 1984), with each one-hot group drawn as a block.

Ours is that 64 replicas share a word, so that a table's entry is tested in all by a bitwise AND.
"""
