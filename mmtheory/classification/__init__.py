"""The theory of linear classifiers: thresholds, maximum margins and regularised losses."""

from mmtheory.classification.f_kappa import FKappa, f_kappa
from mmtheory.classification.independent import IndependentFeatures
from mmtheory.classification.model import Model
from mmtheory.classification.random_features import RandomFeatures
from mmtheory.classification.results import (
    BenignOverfitting,
    Erm,
    FixedPoint,
    MaxMargin,
    Threshold,
    WideLimit,
)

__all__ = [
    "BenignOverfitting",
    "Erm",
    "FKappa",
    "FixedPoint",
    "IndependentFeatures",
    "MaxMargin",
    "Model",
    "RandomFeatures",
    "Threshold",
    "WideLimit",
    "f_kappa",
]
