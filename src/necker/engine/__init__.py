"""Advance chains: vector operations, sweeps and workers. Knows no task."""
