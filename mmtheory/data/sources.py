"""Opening a user's local file, after refusing one that is too large."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

from mmtheory.numerics.errors import InputValueError
from mmtheory.numerics.memory import require_memory

MAX_BYTES = 1_000_000_000
MAX_CELLS = 100_000_000


@contextmanager
def text_file(path: Path) -> Iterator[TextIO]:
    """Open a text file."""
    require_few_bytes(path, path.stat().st_size)
    # Bytes of another encoding become escapes, which keep different labels different.
    with path.open(encoding="utf-8-sig", errors="backslashreplace") as file:
        yield file


@contextmanager
def numpy_errors(path: Path) -> Iterator[None]:
    """Report NumPy's failure to read `path` as a fault of that file."""
    require_few_bytes(path, path.stat().st_size)
    try:
        yield
    except InputValueError:
        raise
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputValueError(f"cannot read {path} as plain NumPy arrays: {error}") from None


def count_characters(path: Path, *characters: str) -> list[int]:
    """How often each character occurs in a text file, which takes far less time than parsing it."""
    counts = [0] * len(characters)
    if path.is_file():  # a pipe can be read only once
        with text_file(path) as file:
            for block in iter(partial(file.read, 1 << 20), ""):
                counts = [n + block.count(c) for n, c in zip(counts, characters, strict=True)]
    return counts


def require_few_bytes(path: Path, size: int) -> None:
    """Refuse a file of `size` bytes if that is past the limit."""
    if size > MAX_BYTES:
        raise InputValueError(f"{path} holds {size:,} bytes; the limit is {MAX_BYTES:,}")


def require_few_cells(path: Path, cells: int, needed: float) -> None:
    """Refuse a text file with too many `cells`, or one whose reading `needed` too many bytes."""
    if cells > MAX_CELLS:
        raise InputValueError(f"{path} holds about {cells:,} cells; the limit is {MAX_CELLS:,}")
    require_memory(needed, f"reading {path}")
