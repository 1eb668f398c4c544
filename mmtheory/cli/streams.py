"""A standard output on which no write fails in silence."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout


@contextmanager
def checked_stdout() -> Iterator[None]:
    """Within the block, all that is printed is either written or raises an ``OSError``.

    Python's own stream falls short in three ways. Under PYTHONUNBUFFERED it drops whatever a full
    disk did not take. Otherwise its last write comes after the exit status is chosen. And it stops
    at a character that its encoding lacks, such as a Greek column name in cp1252.
    """
    original = sys.__stdout__
    if original is None or original is not sys.stdout:  # absent, or the caller's own
        yield
        return
    original.flush()
    descriptor, encoding = original.fileno(), original.encoding
    with (
        open(
            descriptor, "w", encoding=encoding, errors="backslashreplace", closefd=False
        ) as stream,
        redirect_stdout(stream),
    ):
        yield
