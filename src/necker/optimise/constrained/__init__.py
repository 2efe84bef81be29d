"""Constraints that arrive as penalties: find them in the matrix, and search within them."""
