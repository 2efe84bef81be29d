"""Exact optimisation, by enumeration or by min-sum bucket elimination (Dechter 1999)."""
