"""Results in, matplotlib Axes out. Nothing here calls ``show`` or touches ``rcParams``."""

from mmtheory.plot.curves import curve

__all__ = ["curve"]
