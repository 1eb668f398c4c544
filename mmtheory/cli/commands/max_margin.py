"""``mmtheory max-margin``."""

from pathlib import Path

import click

import mmtheory as mm
from mmtheory.cli.models import (
    digits_option,
    field_option,
    model_options,
    ratio_grid,
    ratio_options,
    show,
)
from mmtheory.cli.options import format_option, plot_option


@click.command("max-margin")
@model_options
@ratio_options
@digits_option
@format_option
@plot_option
@field_option
def command(
    model: "mm.Model",
    digits: int | None,
    output_format: str,
    plot_file: Path | None,
    field: str | None,
    **ratios: list[float] | None,
) -> None:
    """Margin and test error of the max-margin classifier.

    There is a row for every combination of the ratios and the link's parameters.
    """
    result = model.max_margin(**ratio_grid(model, **ratios), digits=digits)
    show(result, output_format, plot_file, field, digits)
