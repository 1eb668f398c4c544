"""The command line: arguments in, tables out.

Modules here import NumPy and the theory only when a command runs, so that --help is immediate.
"""

from typing import Any

import click

import mmtheory as mm
from mmtheory.cli.commands import COMMANDS
from mmtheory.numerics.errors import ConvergenceError, InputError


class _BadInput(click.ClickException):
    exit_code = 2


class _Program(click.Group):
    """Turns every expected failure into one sentence and an exit status."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            raise _BadInput(error.format_message()) from error
        except BrokenPipeError:
            raise  # click exits quietly
        except (InputError, OSError, ImportError, MemoryError) as error:
            raise _BadInput(str(error)) from error
        except ConvergenceError as error:
            raise click.ClickException(str(error)) from error


@click.group(
    cls=_Program, commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(mm.__version__, prog_name="mmtheory")
def main() -> None:
    """Exact high-dimensional theory for max-margin classifiers and kernel regression.

    A ratio is a number, a list such as 1,2,5, or a range start:stop:count[:log]. The exit status
    is 1 for a failed check or solve, and 2 for bad input.
    """
