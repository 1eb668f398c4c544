"""Tables from local files. Rows are counted as a file's lines, from 1."""

from __future__ import annotations

import csv
import itertools
import math
import os
import re
import reprlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from mmtheory.data.cells import NumberRows, folded, number
from mmtheory.data.sources import (
    count_characters,
    numpy_errors,
    require_few_bytes,
    require_few_cells,
    text_file,
)
from mmtheory.data.table import Table
from mmtheory.finite.rounding import relative_rounding
from mmtheory.numerics.errors import InputValueError
from mmtheory.numerics.memory import require_memory

_HEADER_LINES = 100  # the header must be among this many first lines
_BYTES_A_ROW = 120  # for its label and its line number, as Python objects


def read_table(
    path: str | os.PathLike[str],
    label: str,
    columns: Sequence[str] = (),
    ignore: Sequence[str] = (),
) -> Table:
    r"""Read numeric features and a column of labels from a CSV, TSV or .npz file.

    Parameters
    ----------
    path : path
        Text separated by commas, semicolons or tabs, whose header is the line that names
        `label`; or an .npz file, whose arrays are columns or blocks of columns.
    label : str
        The name of the column of labels. Names match in any letter case.
    columns, ignore : sequence of str
        The features to use (by default, all), and those to leave out.

    Returns
    -------
    Table

    Raises
    ------
    ValueError
        For a cell that is empty, infinite or not a number, naming its row and column.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from mmtheory.data import read_table
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "trial.csv")
    ...     _ = path.write_text("Dose;Cured\n0,5;no\n1,5;Yes\n")
    ...     table = read_table(path, "cured")
    >>> table.names, table.X.tolist(), table.labels
    (['Dose'], [[0.5], [1.5]], ['no', 'yes'])
    """
    path = Path(path)
    read = _read_archive if path.suffix.lower() == ".npz" else _read_text
    table = read(path, label, columns, ignore)
    if not table.labels:
        raise InputValueError(f"{path} has no rows of data")
    return table


def _read_text(path: Path, label: str, columns: Sequence[str], ignore: Sequence[str]) -> Table:
    with text_file(path) as file:
        top = list(itertools.islice(file, _HEADER_LINES))
        start = _header_line(path, top, label)
        # A comma is the last choice of separator, since a column's name often holds one.
        header, below = re.sub('"[^"]*"', "", top[start]), "".join(top[start + 1 :])
        separator = max("\t;,", key=lambda mark: (mark in header) * (1 + (mark in below)))
        rows = _rows(itertools.chain(top[start:], file), separator, start)
        names = [name.strip() for name in next(rows)[1]]
        if folded(names[0]) == f"# {folded(label)}":  # as numpy.savetxt writes it
            names[0] = names[0][2:]
        while not names[-1]:
            names.pop()
        target, features = _choose(names, label, columns, ignore)
        # Empty lines hold no separators, and the columns that are left out do not count.
        line_ends, separators = count_characters(path, "\n", separator)
        count = min(line_ends - start - 1, separators // (len(names) - 1))
        size = count * len(features)
        require_few_cells(path, size, needed=10 * size + _BYTES_A_ROW * count)
        advice = "; correct it, or ignore the column"
        numbers = NumberRows([repr(names[column]) for column in features], separator, advice=advice)
        labels, lines = [], []
        for line, cells in rows:
            if len(cells) < len(names) or "".join(cells[len(names) :]).strip():
                raise InputValueError(
                    f"row {line} has {len(cells)} cells, and the header {len(names)}"
                )
            numbers.add(line, [cells[column] for column in features])
            labels.append(folded(cells[target]))
            lines.append(line)
    # pandas numbers the columns that have no names, from 0, and may put an index before them.
    numbered = len(names) > 2 and names[1:] == [
        str(at - (not names[0])) for at in range(1, len(names))
    ]
    numeric = all(math.isfinite(number(names[at])) for at in features)
    if numeric and not numbered and folded(label) in labels:
        raise InputValueError(
            f"row {start + 1} looks like data; {path} needs a header of column names"
        )
    notes = []
    if "".join(top[:start]).strip():
        notes.append(f"Left out lines 1 to {start}, above the header.")
    if numeric:
        notes.append(f"Took the numbers in row {start + 1} as the columns' names.")
    notes += [
        f"Left out column {at + 1}, which has no name." for at, x in enumerate(names) if not x
    ]
    chosen = [names[column] for column in features]
    return Table(numbers.matrix(), chosen, names[target], labels, lines, notes)


def _cells(line: str) -> list[str]:
    """A rough split of a line whose separator is not yet known."""
    return [folded(part) for part in re.split("[,;\t]", line.replace('"', ""))]


def _header_line(path: Path, top: list[str], label: str) -> int:
    """The last line before the numbers that has `label` among several names; else the first."""
    wanted = _cells(label)
    found: list[int] = []
    for index, line in enumerate(top):
        parts = _cells(line.removeprefix("# "))
        if found and any(math.isfinite(number(part)) for part in parts):
            break
        named = any(parts[at : at + len(wanted)] == wanted for at in range(len(parts)))
        if named and sum(map(bool, parts)) > len(wanted):
            found.append(index)
    if found:
        return found[-1]
    if "\0" in "".join(top) or ("\\x" in "".join(top) and not label.isascii()):
        raise InputValueError(f"{path} is not UTF-8 text; save it as CSV UTF-8")
    likely = next((line for line in top if re.search(r"\w.*[,;\t].*\w", line[:1000])), None)
    if likely is None:
        raise InputValueError(f"{path} has no columns separated by commas, semicolons or tabs")
    raise InputValueError(f"there is no column {label!r} in the header {likely.strip()[:200]!r}")


def _rows(lines: Iterator[str], separator: str, before: int) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with the number of its first line."""
    after_quote = re.compile(f'" +(?={separator}|$)')
    lines = (after_quote.sub('"', line) for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = before + 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = before + reader.line_num + 1
    except csv.Error as error:
        raise InputValueError(f"row {line} has a stray quote or a huge cell ({error})") from None


def _read_archive(path: Path, label: str, columns: Sequence[str], ignore: Sequence[str]) -> Table:
    with numpy_errors(path), path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        assert archive.zip is not None
        unpacked = sum(member.file_size for member in archive.zip.infolist())
        require_few_bytes(path, unpacked)
        require_memory(unpacked, f"reading {path}")
        target, features = _choose(archive.files, label, columns, ignore)
        label, labels = archive.files[target], np.squeeze(archive[archive.files[target]])
        blocks = {archive.files[at]: np.asarray(archive[archive.files[at]]) for at in features}
    if labels.ndim != 1:
        raise InputValueError(
            f"array {label!r} must hold one label a row, got shape {labels.shape}"
        )
    names = []
    for name, block in blocks.items():
        if block.ndim not in (1, 2) or len(block) != len(labels) or block.dtype.kind not in "biuf":
            raise InputValueError(
                f"array {name!r} must hold numbers in {len(labels)} rows, got {block.dtype} of "
                f"shape {block.shape}; correct it, or ignore it"
            )
        names += [f"{name}[{j}]" for j in range(block.shape[1])] if block.ndim == 2 else [name]
    require_memory((9 * len(names) + 2 * _BYTES_A_ROW) * len(labels), f"reading {path}")
    matrices = [block if block.ndim == 2 else block[:, None] for block in blocks.values()]
    rounding = np.concatenate([np.full(b.shape[1], relative_rounding(b)) for b in matrices])
    # Single precision stays so if it holds every column, so that X says how it was rounded.
    dtype = np.result_type(*matrices)
    is_narrow = dtype.kind == "f" and dtype.itemsize < 8
    X = np.concatenate(matrices, axis=1, dtype=dtype if is_narrow else float)
    if not np.isfinite(X).all():
        row, column = np.unravel_index(np.argmin(np.isfinite(X)), X.shape)
        raise InputValueError(
            f"row {row + 1}, column {names[column]!r} holds {X[row, column]}, which is not finite"
        )
    texts = [folded(text) for text in labels.astype(str).tolist()]
    return Table(X, names, label, texts, range(1, len(texts) + 1), [], rounding)


def _choose(
    names: list[str], label: str, columns: Sequence[str], ignore: Sequence[str]
) -> tuple[int, list[int]]:
    """The positions of the label and of the features."""

    def position(wanted: str) -> int:
        matches = [at for at, name in enumerate(names) if folded(name) == folded(wanted)]
        matches = [at for at in matches if names[at] == wanted] or matches
        if not matches:
            raise InputValueError(f"there is no column {wanted!r} among {reprlib.repr(names)}")
        if len(matches) > 1:
            raise InputValueError(f"{len(matches)} columns are named {wanted!r}")
        return matches[0]

    def positions(requests: Sequence[str]) -> set[int]:
        known = set(map(folded, names))
        lists = ([item] if folded(item) in known else item.split(",") for item in requests)
        return {position(name) for name in itertools.chain(*lists) if name.strip()}

    target = position(label)
    chosen = positions(columns) or {at for at, name in enumerate(names) if name}
    features = sorted(chosen - positions(ignore) - {target})
    if not features:
        raise InputValueError(f"no column but the label {label!r} is left to be a feature")
    name, count = Counter(names[at] for at in features).most_common(1)[0]
    if count > 1:
        raise InputValueError(f"{count} columns are named {name!r}")
    return target, features
