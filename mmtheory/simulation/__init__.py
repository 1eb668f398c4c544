"""Sampling, trials, and the comparison with theory."""

from mmtheory.simulation.classifiers import Simulation, simulate
from mmtheory.simulation.kernel import KernelTrials, simulate_kernel
from mmtheory.simulation.report import Check, Verification
from mmtheory.simulation.results import Comparison, Trials
from mmtheory.simulation.surrogate import surrogate_loss
from mmtheory.simulation.verification import verify

__all__ = [
    "Check",
    "Comparison",
    "KernelTrials",
    "Simulation",
    "Trials",
    "Verification",
    "simulate",
    "simulate_kernel",
    "surrogate_loss",
    "verify",
]
