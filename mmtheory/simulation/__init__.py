"""Sampling, trials, and the comparison with theory."""

from mmtheory.simulation.classifiers import Simulation, simulate
from mmtheory.simulation.kernel import KernelTrials, simulate_kernel
from mmtheory.simulation.results import Comparison, Trials
from mmtheory.simulation.surrogate import surrogate_loss

__all__ = [
    "Comparison",
    "KernelTrials",
    "Simulation",
    "Trials",
    "simulate",
    "simulate_kernel",
    "surrogate_loss",
]
