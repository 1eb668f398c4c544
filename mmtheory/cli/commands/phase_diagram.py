"""``mmtheory phase-diagram``."""

from pathlib import Path
from typing import Any

import click

import mmtheory as mm
from mmtheory.cli.models import field_option, model_options, ratio_options
from mmtheory.cli.options import ImageFile
from mmtheory.cli.output import figure_file
from mmtheory.numerics.errors import InputValueError


class _RandomFeaturesByDefault(click.Command):
    """Fills in tanh features, and a strength at which the phases are worth seeing."""

    def invoke(self, ctx: click.Context) -> None:
        options = ctx.params
        independent = options.pop("independent") or any(
            options[name] is not None for name in ("covariance", "theta", "weights", "p_over_n")
        )
        if independent and options["activation"]:
            raise InputValueError("--activation does not go with options of independent features")
        if not independent:
            options["activation"] = options["activation"] or "tanh"
            if options["strength"] is None and options["link"] != "sign":
                options["strength"] = [4.0]
        super().invoke(ctx)


@click.command("phase-diagram", cls=_RandomFeaturesByDefault)
@model_options
@click.option("--independent", is_flag=True, help="Independent features: p/n against the strength.")
@ratio_options
@field_option
@click.option(
    "-o",
    "--output",
    "--plot",
    type=ImageFile(),
    default="phase-diagram.png",
    show_default=True,
    help="A PNG, PDF or SVG file.",
)
def command(
    model: "mm.Model",
    field: str | None,
    output: Path,
    **ratios: Any,
) -> None:
    """Draw the separability boundary, with the test error in colour.

    Here the default model is random features with --activation tanh and --strength 4. Ratios, if
    given, set the grid; and so does a range for --strength, with independent features.
    """
    with figure_file(output) as ax:
        mm.plot.phase_diagram(model, field=field or "test_error", ax=ax, **ratios)
