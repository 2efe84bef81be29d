"""Thin faces for scikit-learn."""
