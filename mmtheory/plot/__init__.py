"""Results in, matplotlib Axes out. Nothing here calls ``show`` or touches ``rcParams``."""

from mmtheory.plot.curves import curve
from mmtheory.plot.phases import phase_diagram
from mmtheory.plot.spectra import spectrum

__all__ = ["curve", "phase_diagram", "spectrum"]
