"""Convergence diagnostics, as pure functions of the runs' statistics.

`batch_means.py` holds the statistics. `convergence.py` judges one run by them, chiefly with
`r_hat.py`, and `trust.py` decides from the runs' diagnoses whether to answer.
"""
