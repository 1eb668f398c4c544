"""Writing a file so that a failure, or a kill, leaves the older one whole."""

import os
import secrets
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from mmtheory.numerics.errors import InputValueError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Give a draft to write, which takes the place of `path` if the block ends without an error.

    In other ways this is like ``open(path, "wb")``: it follows a symbolic link, refuses a
    read-only file, and keeps the permissions of a file that exists.
    """
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".mmtheory-{secrets.token_hex(8)}.tmp")
    try:
        older = _status_if_present(target)
        # Until it has the older file's group and mode, the draft is for its owner alone.
        mode = 0o666 if older is None else older.st_mode & 0o600
        file = open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
        try:
            with file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if older is not None:
                _copy_permissions(older, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        if error.errno is not None and error.filename in (None, str(draft)):
            # The user has never heard of the draft, and a failed write names no file at all.
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def _status_if_present(path: Path) -> os.stat_result | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(status.st_mode):  # a rename would put a file in the place of /dev/null
        raise InputValueError(f"{path} is not an ordinary file, so it cannot be replaced")
    os.close(os.open(path, os.O_WRONLY))  # a rename would not notice that the file is read-only
    return status


def _copy_permissions(older: os.stat_result, draft: Path) -> None:
    mode = stat.S_IMODE(older.st_mode)
    if sys.platform != "win32":
        with suppress(OSError):  # only a member may set the group, and only root the owner
            os.chown(draft, -1, older.st_gid)
            os.chown(draft, older.st_uid, -1)
        if draft.stat().st_gid != older.st_gid:
            mode &= ~stat.S_IRWXG | (mode << 3)  # another group gets no more than everyone had
    with suppress(PermissionError):  # FAT and some network drives have one mode for all files
        draft.chmod(mode)
