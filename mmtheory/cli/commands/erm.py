"""``mmtheory erm``."""

from pathlib import Path

import click

import mmtheory as mm
from mmtheory.cli.models import field_option, model_options, ratio_grid, ratio_options, show
from mmtheory.cli.options import Numbers, format_option, plot_option
from mmtheory.numerics.errors import InputValueError


@click.command("erm")
@model_options
@ratio_options
@click.option(
    "--loss",
    default="logistic",
    show_default=True,
    metavar="NAME",
    help="logistic, hinge, squared_hinge or square.",
)
@click.option(
    "--ridge",
    required=True,
    metavar="NUMBERS|optimal",
    help="The penalty is ridge |theta|^2 / 2; 'optimal' finds the one with the least test error.",
)
@format_option
@plot_option
@field_option
def command(
    model: "mm.Model",
    loss: str,
    ridge: str,
    output_format: str,
    plot_file: Path | None,
    field: str | None,
    **ratios: list[float] | None,
) -> None:
    """Logistic regression, soft-margin SVMs and least squares.

    There is a row for every combination of the ratios, the ridges and the link's parameters.
    """
    loss = loss.lower().replace("-", "_")
    if ridge.lower() == "optimal":
        result = model.optimal_ridge(loss=loss, **ratio_grid(model, **ratios))
    else:
        try:
            ridges = Numbers().convert(ridge, None, None)
        except click.BadParameter as error:
            raise InputValueError(
                f"--ridge takes 'optimal' or numbers, but {error.message}"
            ) from None
        result = model.erm(loss=loss, **ratio_grid(model, **ratios, ridge=ridges))
    show(result, output_format, plot_file, field)
