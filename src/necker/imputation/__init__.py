"""Imputation of tables by an ensemble of pairwise Markov random fields over categorical variables.

Each column is a variable, with numbers in quantile bins. Machines with several penalties are
trained by contrastive divergence (Hinton 2002), scored on held-out cells, and averaged by that
score. Multiple imputation (Rubin 1987) draws from machines fitted to Bayesian bootstraps of the
rows (Rubin 1981).

What is ours: the low-rank codes through which neighbouring bins share weights, the averaging for
each column apart, and the search for exact linear equations among the columns.

Nothing here needs scikit-learn for a DataFrame, since its import takes longer than many a command.
"""
