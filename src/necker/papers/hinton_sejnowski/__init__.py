"""Experiments on Hinton & Sejnowski (1983), Optimal Perceptual Inference."""
