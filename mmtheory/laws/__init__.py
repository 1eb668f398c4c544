"""Links, activations, losses and the Marchenko-Pastur law."""

from mmtheory.laws.activations import Activation
from mmtheory.laws.links import CustomLink, Link, Logistic, Probit, Sign
from mmtheory.laws.marchenko_pastur import MarchenkoPastur

__all__ = ["Activation", "CustomLink", "Link", "Logistic", "MarchenkoPastur", "Probit", "Sign"]
