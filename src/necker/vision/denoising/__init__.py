"""Bayesian restoration of an image of few tones under a Potts prior (Geman & Geman 1984).

`likelihood` estimates the noise and each pixel's costs, from the tones that `tones` finds and
`fringes` vets. `restoration` gives each pixel its marginal posterior mode (Marroquin, Mitter &
Poggio 1987), by Gibbs sampling. Ours are the search for tones, and links that weaken in print.
"""
