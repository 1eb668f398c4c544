"""The commands, one a module."""

from mmtheory.cli.commands import (
    data,
    erm,
    kernel,
    max_margin,
    phase_diagram,
    simulate,
    threshold,
    verify,
    width,
)

COMMANDS = [
    module.command
    for module in (data, erm, kernel, max_margin, phase_diagram, simulate, threshold, verify, width)
]
