"""The sample side: how the label Y and the teacher's field G are distributed."""

from mmtheory.classification.scores.law import LinkLaw, RandomLabels, ScoreLaw
from mmtheory.classification.scores.samples import Samples

__all__ = ["LinkLaw", "RandomLabels", "Samples", "ScoreLaw"]
