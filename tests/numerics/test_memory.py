import subprocess
import sys

import psutil
import pytest

from mmtheory import InputError
from mmtheory.numerics import memory


@pytest.mark.parametrize(
    ("membership", "files", "limits"),
    [
        ("0::/job/step\n", {"job/step/memory.max": "max\n", "job/memory.max": "500\n"}, [500]),
        ("0::/\n", {"memory.max": "700\n"}, [700]),
        ("5:cpu:/a\n4:hugetlb,memory:/docker/a\n", {"memory/memory.limit_in_bytes": "9\n"}, [9]),
        ("5:cpu:/\n", {"memory.max": "1\n", "memory/memory.limit_in_bytes": "1\n"}, []),
        (None, {}, []),
    ],
    ids=["ancestor", "container", "version 1", "other controller", "not Linux"],
)
def test_control_groups(tmp_path, membership, files, limits):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": membership} if membership else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(memory.control_group_limits(tmp_path)) == limits


def test_a_container_leaves_its_limit_less_what_is_in_use(monkeypatch):
    limit = psutil.Process().memory_info().rss + 50_000_000
    monkeypatch.setattr(memory, "control_group_limits", lambda: [limit])
    memory.require_memory(40e6, "this")
    with pytest.raises(InputError, match=r"this needs about 0\.06 GB of memory"):
        memory.require_memory(60e6, "this")


def test_the_machine_is_a_limit_on_windows_too(monkeypatch):
    monkeypatch.setattr(memory, "control_group_limits", list)
    monkeypatch.setattr(sys, "platform", "win32")
    for needed in (psutil.virtual_memory().total, 10**400):
        with pytest.raises(InputError, match="GB of memory"):
            memory.require_memory(needed, "this")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")
@pytest.mark.parametrize("kind", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_what_ulimit_is_said_to_leave_can_be_allocated(kind):
    script = f"""
import resource
from mmtheory.numerics.memory import usable_memory
resource.setrlimit(resource.{kind}, (200_000_000, 200_000_000))
print(len(bytes(usable_memory())))
"""
    assert 50e6 < int(subprocess.check_output([sys.executable, "-c", script])) < 140e6
