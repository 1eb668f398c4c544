"""The feature side: what the solver knows of the features, which is a few sums."""

from mmtheory.classification.spectra.base import FeatureSpectrum, Sums
from mmtheory.classification.spectra.discrete import DiscreteSpectrum
from mmtheory.classification.spectra.random_layer import InfiniteWidth, RandomLayer, WidthsOfLayer
from mmtheory.classification.spectra.supplied import SuppliedSpectrum

__all__ = [
    "DiscreteSpectrum",
    "FeatureSpectrum",
    "InfiniteWidth",
    "RandomLayer",
    "Sums",
    "SuppliedSpectrum",
    "WidthsOfLayer",
]
