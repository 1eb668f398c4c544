"""Tables and arrays from local files. Rows are counted as a file's lines, from 1."""

import csv
import itertools
import math
import os
import re
import reprlib
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import numpy as np

from mmtheory.data.cells import MISSING, NumberRows, folded, number, require_small
from mmtheory.data.table import Table
from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.checks import real_array
from mmtheory.numerics.errors import InputValueError

_HEADER_LINES = 100  # in which the header must lie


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


def read_array(path: str | os.PathLike[str]) -> Floats:
    """Read a vector or a square matrix from a .npy file or a text file.

    In text, entries are separated by spaces, tabs, commas or semicolons; with tabs or semicolons
    they may have decimal commas. A first line of names, and anything after ``#``, is left out.
    One row or one column is a vector.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from mmtheory.data import read_array
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "eigenvalues.txt")
    ...     _ = path.write_text("4, 1, 0.25")
    ...     read_array(path).tolist()
    [4.0, 1.0, 0.25]
    """
    path = Path(path)
    if path.suffix.lower() == ".npy":
        with _numpy_file(path):
            values = np.array(np.lib.format.open_memmap(path, mode="r"))
    else:
        values = _text_array(path)
    values = np.atleast_1d(np.squeeze(real_array(str(path), values)))
    if values.shape not in ((len(values),), (len(values), len(values))) or not values.size:
        raise InputValueError(
            f"{path} must hold a vector or a square matrix, with no index column and no decimal "
            f"commas between commas; got shape {values.shape}"
        )
    return values


@contextmanager
def _text_file(path: Path) -> Iterator[TextIO]:
    require_small(path, path.stat().st_size)
    # Bytes of another encoding become escapes, which keep different labels different.
    with path.open(encoding="utf-8-sig", errors="backslashreplace") as file:
        yield file


@contextmanager
def _numpy_file(path: Path) -> Iterator[None]:
    require_small(path, path.stat().st_size)
    try:
        yield
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputValueError(f"cannot read {path} as plain NumPy arrays: {error}") from None


def _text_array(path: Path) -> Floats:
    with _text_file(path) as file:
        texts = (line.partition("#")[0].replace('"', "").rstrip(" \t\n,;") for line in file)
        lines = [(row, text) for row, text in enumerate(texts, 1) if text]
    first = _cells(lines[0][1])[0].partition(" ")[0] if lines else ""
    if first[:1].isalpha() and first not in {*MISSING, "inf", "true", "false"}:
        del lines[0]
    if not lines:
        raise InputValueError(f"{path} holds no numbers")
    separator = next((mark for mark in ";\t," if mark in lines[0][1]), " ")
    rows = [(row, text.split(separator.strip() or None)) for row, text in lines]
    width = len(rows[0][1])
    numbers = NumberRows([f"{column + 1} of {path}" for column in range(width)], separator)
    for row, cells in rows:
        if len(cells) != width:
            raise InputValueError(
                f"row {row} of {path} has {len(cells)} entries, and the first {width}"
            )
        numbers.add(row, cells)
    return numbers.matrix()


def _read_text(path: Path, label: str, columns: Sequence[str], ignore: Sequence[str]) -> Table:
    with _text_file(path) as file:
        top = list(itertools.islice(file, _HEADER_LINES))
        start = _header_line(path, top, label)
        # A name often holds a comma, and seldom the others.
        header, below = re.sub('"[^"]*"', "", top[start]), "".join(top[start + 1 :])
        separator = max("\t;,", key=lambda mark: (mark in header) * (1 + (mark in below)))
        rows = _rows(itertools.chain(top[start:], file), separator, start)
        names = [name.strip() for name in next(rows)[1]]
        if folded(names[0]) == f"# {folded(label)}":  # as numpy.savetxt writes it
            names[0] = names[0][2:]
        while not names[-1]:
            names.pop()
        target, features = _choose(names, label, columns, ignore)
        advice = "; correct it, or ignore the column"
        numbers = NumberRows([repr(names[column]) for column in features], separator, advice)
        labels, lines = [], []
        for line, cells in rows:
            if len(cells) < len(names) or "".join(cells[len(names) :]).strip():
                raise InputValueError(
                    f"row {line} has {len(cells)} cells, and the header {len(names)}"
                )
            numbers.add(line, [cells[column] for column in features])
            labels.append(folded(cells[target]))
            lines.append(line)
    numbered = len(names) > 2 and names[1:] == [
        str(at - (not names[0])) for at in range(1, len(names))
    ]
    numeric = all(math.isfinite(number(names[at])) for at in features)
    if numeric and not numbered and folded(label) in labels:  # pandas numbers unnamed columns
        raise InputValueError(
            f"row {start + 1} looks like data; {path} needs a header of column names"
        )
    notes = [f"Left out lines 1 to {start}, above the header."] * bool("".join(top[:start]).strip())
    notes += [f"Took the numbers in row {start + 1} as the columns' names."] * numeric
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
    with _numpy_file(path), path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        assert archive.zip is not None
        require_small(path, sum(member.file_size for member in archive.zip.infolist()))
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
    X = np.column_stack(list(blocks.values())).astype(float, copy=False)
    if not np.isfinite(X).all():
        row, column = np.unravel_index(np.argmin(np.isfinite(X)), X.shape)
        raise InputValueError(
            f"row {row + 1}, column {names[column]!r} holds {X[row, column]}, which is not finite"
        )
    texts = [folded(text) for text in labels.astype(str).tolist()]
    return Table(X, names, label, texts, range(1, len(texts) + 1), [])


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
