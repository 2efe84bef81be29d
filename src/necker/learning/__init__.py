"""The clamped-minus-free rule, what a learned machine can answer, and codes for tables."""
