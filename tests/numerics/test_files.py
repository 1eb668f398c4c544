import os
import stat
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from mmtheory import InputError
from mmtheory.numerics.files import replacing

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions and links")
NOBODY = 65534


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def rewrite(path):
    with replacing(path) as file:
        file.write(b"new")


@pytest.fixture
def path():
    with tempfile.TemporaryDirectory() as folder:  # unlike tmp_path, another user can reach it
        os.chmod(folder, 0o777)
        path = Path(folder, "file")
        path.write_bytes(b"old")
        yield path


@contextmanager
def without_privileges():
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)


def test_a_failure_leaves_the_older_file_and_names_it(path):
    with pytest.raises(OSError, match=f"full: '{path}'"), replacing(path) as file:  # noqa: PT012
        file.write(b"half")
        raise OSError(28, "full")
    assert [each.read_bytes() for each in path.parent.iterdir()] == [b"old"]


@pytest.mark.parametrize("given", [0o600, 0o640, 0o666])
def test_the_mode_is_kept_and_the_draft_is_never_more_open(path, given):
    path.chmod(given)
    with replacing(path) as file:
        assert os.fstat(file.fileno()).st_mode & 0o077 == 0
        file.write(b"new")
    assert (mode(path), path.read_bytes()) == (given, b"new")


def test_a_new_file_has_the_usual_mode(path):
    rewrite(path.with_name("other"))
    assert mode(path.with_name("other")) == mode(path)


def test_a_link_is_followed(path):
    link = path.with_name("link")
    link.symlink_to(path)
    rewrite(link)
    assert link.is_symlink()
    assert path.read_bytes() == b"new"


def test_a_read_only_file_is_refused(path):
    path.chmod(0o444)
    with without_privileges(), pytest.raises(PermissionError, match=str(path)):
        rewrite(path)
    assert path.read_bytes() == b"old"


def test_a_folder_is_refused(path):
    with pytest.raises(InputError, match="not an ordinary file"):
        rewrite(path.parent)


def test_the_owner_is_kept_and_a_group_that_cannot_be_gains_nothing(path):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    os.chown(path, NOBODY, 12345)
    path.chmod(0o664)
    rewrite(path)
    assert (path.stat().st_uid, path.stat().st_gid, mode(path)) == (NOBODY, 12345, 0o664)
    with without_privileges():
        rewrite(path)
    assert mode(path) == 0o644
