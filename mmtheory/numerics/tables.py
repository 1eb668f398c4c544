"""Named columns of one length, as aligned text or as HTML.

The command line imports this module at start-up, so it does not import NumPy.
"""

from __future__ import annotations

import html
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray


def text_lines(
    columns: Mapping[str, NDArray[Any]], digits: Mapping[str, int] | None = None
) -> Iterator[str]:
    """Yield a header and then each row, with text aligned left and numbers right.

    Parameters
    ----------
    columns : mapping of str to ndarray
        Flat arrays of one length. An entry of None is left blank.
    digits : mapping of str to int, optional
        The significant digits of the columns of floats that should not have ten.

    Examples
    --------
    >>> import numpy as np
    >>> columns = {"loss": np.array(["hinge"]), "error": np.array([1 / 3])}
    >>> for line in text_lines(columns, digits={"error": 2}):
    ...     print(line)
    loss   error
    hinge   0.33
    """
    # The cells are spelt twice, once to measure them, so that a long table is never held as text.
    layouts = []
    for name, column in columns.items():
        width = max(len(name), max(map(len, _cells(name, column, digits)), default=0))
        layouts.append(f"{{:{'<' if _is_text(column) else '>'}{width}}}")
    layout = "  ".join(layouts)
    yield layout.format(*columns).rstrip()
    for row in _rows(columns, digits):
        yield layout.format(*row).rstrip()


def html_table(
    columns: Mapping[str, NDArray[Any]],
    digits: Mapping[str, int] | None = None,
    *,
    caption: str = "",
    max_rows: int = 20,
) -> str:
    """Return a table for a notebook, in which no name, entry or caption is read as markup.

    Parameters
    ----------
    columns, digits
        As for `text_lines`.
    caption : str
    max_rows : int
        Of a longer table only the two ends are shown, with the number of rows between them.

    Examples
    --------
    >>> import numpy as np
    >>> "a &lt; b" in html_table({"claim": np.array(["a < b"])})
    True
    """
    sides = ["left" if _is_text(column) else "right" for column in columns.values()]

    def html_row(tag: str, cells: Iterable[str]) -> str:
        spelt = (
            f'<{tag} style="text-align: {side}">{html.escape(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f"<tr>{''.join(spelt)}</tr>"

    def html_rows(start: int, stop: int) -> list[str]:
        part = {name: column[start:stop] for name, column in columns.items()}
        return [html_row("td", cells) for cells in _rows(part, digits)]

    count = max(map(len, columns.values()), default=0)
    if count <= max_rows:
        body = html_rows(0, count)
    else:
        head, hidden = max_rows // 2, count - max_rows
        gap = f'<td colspan="{len(columns)}" style="text-align: center">{hidden:,} more</td>'
        body = [*html_rows(0, head), f"<tr>{gap}</tr>", *html_rows(head + hidden, count)]
    # These classes keep MathJax 2 and 3 from typesetting whatever lies between two dollar signs.
    lines = ['<table class="tex2jax_ignore mathjax_ignore">']
    if caption:
        lines.append(f"<caption>{html.escape(caption)}</caption>")
    lines += [f"<thead>{html_row('th', columns)}</thead>", "<tbody>", *body, "</tbody>", "</table>"]
    return "\n".join(lines)


def _is_text(column: NDArray[Any]) -> bool:
    return column.dtype.kind == "U"


def _rows(
    columns: Mapping[str, NDArray[Any]], digits: Mapping[str, int] | None
) -> Iterator[tuple[str, ...]]:
    return zip(*(_cells(name, column, digits) for name, column in columns.items()), strict=True)


def _cells(name: str, column: NDArray[Any], digits: Mapping[str, int] | None) -> Iterator[str]:
    float_format = f".{(digits or {}).get(name, 10)}g"
    for value in map(column.item, range(len(column))):
        if isinstance(value, float):
            yield format(value, float_format)
        else:
            yield "" if value is None else str(value)
