"""How much memory this process may use, so that a job too large is refused before it starts."""

import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from mmtheory.numerics.errors import InputValueError

_ALWAYS_FITS = 20_000_000  # bytes; for less, looking up the limits would cost more than the job
# NumPy's OpenBLAS and SciPy's each map 32 MiB on first use, and hang or abort if that is refused.
_BLAS_BUFFERS = 2 * 32 * 2**20


def require_memory(needed: float, job: str) -> None:
    """Refuse `job`, which names itself in the error, if it needs more bytes than there are."""
    if needed > _ALWAYS_FITS and needed > (usable := usable_memory()):
        needed = min(needed, sys.float_info.max)  # a product of Python integers can be larger
        raise InputValueError(
            f"{job} needs about {needed / 1e9:,.4g} GB of memory, "
            f"and this process may use {usable / 1e9:,.4g} GB more"
        )


def usable_memory() -> int:
    """The bytes left under the machine's memory, a container's limit and ``ulimit``."""
    import psutil

    used = psutil.Process().memory_info()
    room = [limit - used.rss for limit in (psutil.virtual_memory().total, *control_group_limits())]
    if sys.platform == "linux":  # elsewhere these limits are missing, or not enforced
        import resource

        for kind, taken in ((resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, used.data)):
            limit = resource.getrlimit(kind)[0]
            if limit != resource.RLIM_INFINITY:
                room.append(limit - taken - _BLAS_BUFFERS)
    return max(min(room), 0)


def control_group_limits(root: Path = Path("/")) -> Iterator[int]:
    """The memory limits that Docker, Kubernetes, Slurm and systemd set through Linux cgroups.

    A limit on any ancestor of the process's own group binds too.
    """
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers:  # version 2 has one hierarchy, with no name
            mount, name = "sys/fs/cgroup", "memory.max"
        elif "memory" in controllers.split(","):
            mount, name = "sys/fs/cgroup/memory", "memory.limit_in_bytes"
        else:
            continue
        group = PurePosixPath(path.lstrip("/"))
        for folder in (group, *group.parents):
            try:
                limit = (root / mount / folder / name).read_text().strip()
            except OSError:  # a container sees only its own group, at the top of the mount
                continue
            if limit != "max":
                yield int(limit)
