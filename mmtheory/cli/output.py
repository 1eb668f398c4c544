"""Columns to standard output, and figures to files."""

import csv
import json
import math
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mmtheory.numerics.tables import text_lines

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def print_columns(columns: Mapping[str, Any], output_format: str) -> None:
    """Print array columns of one length as an aligned table, CSV or a JSON list of records."""
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    if output_format == "json":
        records = (dict(zip(columns, map(json_value, row), strict=True)) for row in rows)
        click.echo("[\n" + ",\n".join(map(json.dumps, records)) + "\n]")
    elif output_format == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(rows)
    else:
        click.echo("\n".join(text_lines(columns)))


def json_value(value: Any) -> Any:
    """Spell a value in strict JSON: null for NaN, and text for infinities and mpmath numbers."""
    if value is None or isinstance(value, int | str | list | tuple | dict):
        return value
    if math.isnan(value):
        return None
    return value if isinstance(value, float) and math.isfinite(value) else str(value)


@contextmanager
def figure_file(path: Path, size: tuple[float, float] = (6.4, 4.6)) -> Iterator["Axes"]:
    """Give Axes to draw on, then save their figure and say where. No display is needed."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=size, layout="constrained")
    yield figure.add_subplot()
    figure.savefig(path, dpi=200)
    click.echo(f"Wrote {path}", err=True)
