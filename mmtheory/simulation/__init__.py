"""Sampling, trials, and the comparison with theory."""
