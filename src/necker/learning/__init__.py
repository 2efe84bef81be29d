"""Boltzmann machine learning (Hinton & Sejnowski 1983; Ackley, Hinton & Sejnowski 1985).

Training is persistent contrastive divergence (Tieleman 2008) on centred units (Montavon & Müller
2012), with Adam and an elastic-net penalty. Likelihoods are exact where that is cheap, and
otherwise come from annealed importance sampling (Neal 2001).

What is ours: every variable is categorical with a vector code for each value, so that one Gibbs
sweep and one gradient serve both `BoltzmannMachine` and imputation; a 0/1 unit is the two-valued
case. Weights change at every step, so the sweep does not use the engine's rounded layouts. Chains
that are trapped in their modes are replaced by resampled annealing runs.
"""
