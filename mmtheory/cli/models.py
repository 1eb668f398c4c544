"""The options of a classification model and its ratios, and how its results are shown."""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import click

import mmtheory as mm
from mmtheory.cli.options import Numbers, grid
from mmtheory.cli.output import figure_file, print_columns
from mmtheory.numerics.errors import InputValueError

if TYPE_CHECKING:
    from mmtheory.numerics.records import Record

Command: TypeAlias = Callable[..., None]

_LINKS = {"logistic": "Logistic", "probit": "Probit", "sign": "Sign"}
_LINK_PARAMETERS = ("strength", "offset", "flip")
_SPECTRUM_PARAMETERS = ("covariance", "theta", "weights")
_COMMAND_AXES = (1, 1, 1)  # room for two ratios and a ridge


class NumbersOrFile(Numbers):
    """Numbers, or a .npy or text file that holds a vector or a matrix."""

    name = "numbers|file"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        """Parse the text, or else read the file that it names."""
        try:
            numbers = super().convert(value, param, ctx)
        except click.BadParameter as error:
            if not Path(value).is_file():
                self.fail(f"there is no such file, and {error.message}", param, ctx)
            from mmtheory.data import read_array

            return read_array(Path(value))
        return numbers[0] if len(numbers) == 1 else numbers


_MODEL_OPTIONS = [
    click.option(
        "--link",
        type=click.Choice(list(_LINKS), case_sensitive=False),
        default="logistic",
        show_default=True,
        help="How labels arise from the teacher's score.",
    ),
    click.option("--strength", type=Numbers(), help="Signal strength of the link.  [default: 1]"),
    click.option("--offset", type=Numbers(), help="Offset of the link; unbalances the labels."),
    click.option("--flip", type=Numbers(), help="Probability that a label is reversed."),
    click.option(
        "--activation",
        metavar="NAME",
        help="Selects random features: abs, erf, gelu, linear, relu, sigmoid, sign, silu, sin, "
        "softplus or tanh.",
    ),
    click.option("--center", is_flag=True, help="Subtract the activation's mean."),
    click.option(
        "--covariance",
        type=NumbersOrFile(),
        help="Of independent features: a variance, eigenvalues, or a file with those or a matrix.",
    ),
    click.option("--theta", type=NumbersOrFile(), help="The teacher, in the covariance's basis."),
    click.option(
        "--weights", type=NumbersOrFile(), help="Each eigenvalue's share of the features."
    ),
    click.option("--fit-intercept", "--intercept", is_flag=True, help="Fit an intercept."),
]


def model_options(command: Command) -> Command:
    """Add the options of a model, and pass `command` the `model` that they describe."""

    @functools.wraps(command)
    def with_model(
        link: str, activation: str | None, center: bool, fit_intercept: bool, **options: Any
    ) -> None:
        of_link, of_spectrum = (
            {name: value for name in names if (value := options.pop(name)) is not None}
            for names in (_LINK_PARAMETERS, _SPECTRUM_PARAMETERS)
        )
        if link == "sign" and "strength" in of_link:
            raise InputValueError("the sign link has no --strength; use --flip for noisy labels")
        law = getattr(mm, _LINKS[link])(**_link_axes(of_link))
        if activation is None:
            if center:
                raise InputValueError("--center is for random features; give an --activation too")
            command(
                model=mm.IndependentFeatures(law, fit_intercept=fit_intercept, **of_spectrum),
                **options,
            )
        elif of_spectrum:
            raise InputValueError(
                f"--{min(of_spectrum)} is for independent features; drop --activation"
            )
        else:
            command(model=mm.RandomFeatures(law, activation, fit_intercept, center), **options)

    return _with_options(with_model, _MODEL_OPTIONS)


def _link_axes(parameters: dict[str, list[float]]) -> dict[str, Any]:
    """Give each parameter that has several values an axis, ahead of those of any command."""
    single = {name: values[0] for name, values in parameters.items() if len(values) == 1}
    axes = grid(**{name: values for name, values in parameters.items() if name not in single})
    return single | {name: axis.reshape(axis.shape + _COMMAND_AXES) for name, axis in axes.items()}


def ratio_options(command: Command) -> Command:
    """Add the three ratios."""
    return _with_options(
        command,
        [
            click.option("--p-over-n", type=Numbers(), help="For independent features."),
            click.option("--p-over-d", type=Numbers(), help="Width, for random features."),
            click.option("--n-over-d", type=Numbers(), help="Samples, for random features."),
        ],
    )


def _with_options(command: Command, options: list[Any]) -> Command:
    for option in reversed(options):
        command = option(command)
    return command


def ratio_grid(model: "mm.Model", **axes: list[float] | None) -> dict[str, Any]:
    """As `model_grid`, for lists among which must be the model's ratios and no other."""
    given = {name for name, values in axes.items() if "_over_" in name and values is not None}
    if given != set(model.ratios):
        raise InputValueError(
            "random features take --p-over-d and --n-over-d, and no other ratio"
            if has_inputs(model)
            else "independent features take --p-over-n, and no other ratio; "
            "--activation selects random features"
        )
    return model_grid(model, **axes)


def model_grid(model: "mm.Model", **axes: list[float] | None) -> dict[str, Any]:
    """Every combination of the given lists, with each other and with the link's parameters."""
    of_link = {name: values.ravel() for name, values in model.link.varying().items()}
    return {name: axis for name, axis in grid(**of_link, **axes).items() if name in axes}


def has_inputs(model: "mm.Model") -> bool:
    """Whether the features are made from d inputs, so that the ratios are p/d and n/d."""
    return "n_over_d" in model.ratios


def show(
    result: "Record",
    output_format: str,
    plot_file: Path | None,
    field: str | None = None,
    digits: int | None = None,
) -> None:
    """Print a result, and draw it if a file is named."""
    if field and not plot_file:
        raise InputValueError("--field names the column to draw, so it needs --plot")
    columns = result.to_dict()
    if digits is not None:
        import mpmath
        import numpy as np

        for name, column in columns.items():
            if column.dtype == object:
                spelt = [mpmath.nstr(x, digits) if x == x else math.nan for x in column]
                columns[name] = np.array(spelt, dtype=object)
    if plot_file:
        with figure_file(plot_file) as ax:
            mm.plot.curve(result, field, ax=ax)
    print_columns(columns, output_format)


digits_option = click.option(
    "--digits", type=int, help="Compute this many digits; the inputs are read as doubles."
)
field_option = click.option(
    "--field", metavar="NAME", help="The column to draw.  [default: test_error]"
)
