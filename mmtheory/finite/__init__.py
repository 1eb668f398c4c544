"""Exact fits on one data matrix. They call no theory, being its independent check."""

from mmtheory.finite.max_margin import MaxMarginFit, fit_max_margin

__all__ = ["MaxMarginFit", "fit_max_margin"]
