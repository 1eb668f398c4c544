"""``mmtheory threshold``."""

from pathlib import Path

import click

import mmtheory as mm
from mmtheory.cli.models import digits_option, model_options, show
from mmtheory.cli.options import Numbers, format_option, plot_option
from mmtheory.cli.output import figure_file
from mmtheory.numerics.errors import InputValueError


@click.command("threshold")
@model_options
@click.option("--n-over-d", type=Numbers(), help="For random features: find the width.")
@click.option("--p-over-d", type=Numbers(), help="For random features: find the samples.")
@digits_option
@format_option
@plot_option
def command(
    model: "mm.IndependentFeatures | mm.RandomFeatures",
    n_over_d: list[float] | None,
    p_over_d: list[float] | None,
    digits: int | None,
    output_format: str,
    plot_file: Path | None,
) -> None:
    """The ratio at which the data become separable.

    For independent features, --plot draws it against the signal strength.
    """
    if isinstance(model, mm.RandomFeatures):
        if (n_over_d is None) == (p_over_d is None):
            raise InputValueError("random features take exactly one of --n-over-d and --p-over-d")
        result = model.threshold(n_over_d=n_over_d, p_over_d=p_over_d, digits=digits)
        show(result, output_format, plot_file, "p_over_d" if plot_file else None, digits)
        return
    if n_over_d or p_over_d:
        raise InputValueError(
            "--n-over-d and --p-over-d are for random features; give an --activation"
        )
    result = model.threshold(digits=digits)
    if plot_file:
        with figure_file(plot_file) as ax:
            mm.plot.phase_diagram(model, ax=ax)
    show(result, output_format, None, digits=digits)
