"""Checks of the theory against known values, its own equations, and simulation."""

from mmtheory.verification.report import Check, Verification
from mmtheory.verification.suite import verify

__all__ = ["Check", "Verification", "verify"]
