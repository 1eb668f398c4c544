"""Finished trials kept on disk, by one run at a time."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from numpy.typing import ArrayLike

from mmtheory.numerics.errors import InputTypeError, InputValueError
from mmtheory.simulation import archive
from mmtheory.simulation.identity import Identity, require_equal
from mmtheory.simulation.outcomes import Outcomes

_LEAST_PAUSE = 0.5  # seconds between writes, on average
_PAUSE_PER_WRITE = 20  # so that writing takes a twentieth of the run, however long the file grows


def checkpoint_path(checkpoint: str | os.PathLike[str]) -> Path:
    """Check a ``checkpoint=`` argument, and resolve links, so that one file has one lock."""
    if not isinstance(checkpoint, str | os.PathLike):
        raise InputTypeError(f"checkpoint must be the path of a file, got {checkpoint!r}")
    path = Path(os.path.realpath(os.path.expanduser(checkpoint)))
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise InputValueError(f"checkpoint must be a file in a folder that exists, got {path}")
    return path


def has_begun(path: Path) -> bool:
    """Return whether a run has written this file. An empty one, as from ``mkstemp``, is new."""
    return path.exists() and path.stat().st_size > 0


@dataclass(frozen=True)
class Checkpoint:
    """The file in which one experiment keeps its trials."""

    path: Path
    identity: Identity

    def read(self, entropy: list[int], *, any_seed: bool) -> Outcomes:
        """Return the saved trials, which must have this `entropy` unless `any_seed` will do.

        Reading needs no lock, because a write replaces the whole file at once.
        """
        if not has_begun(self.path):
            return Outcomes(entropy, {})
        saved = archive.read(self.path)
        self.identity.require_match(saved, self.path)
        if not any_seed:
            require_equal({"seed entropy": saved.entropy}, {"seed entropy": entropy}, self.path)
        return Outcomes(saved.entropy, saved.columns)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep out every other run, or refuse if one is there. A killed run holds no lock."""
        from filelock import FileLock, Timeout

        # The checkpoint cannot carry the lock itself: each write puts a new file in its place.
        lock = FileLock(self.path.with_name(f".{self.path.name}.lock"))
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            raise InputValueError(
                f"another run is using the checkpoint {self.path}; wait for it to end, "
                "or give another path"
            ) from None
        with held:
            yield

    def extend(self, outcomes: Outcomes, arrivals: Iterable[Mapping[str, ArrayLike]]) -> None:
        """Add trials to `outcomes` as they arrive, and save them, also if the run is stopped."""
        self._write(outcomes)  # so that a file that cannot be written fails before any work
        written, next_write = len(outcomes), time.monotonic()
        try:
            for outcome in arrivals:
                outcomes.add(outcome)
                if (start := time.monotonic()) >= next_write:
                    self._write(outcomes)
                    written = len(outcomes)
                    # Pauses count from when the write was due. So every slow trial is written at
                    # once, even if several workers finish theirs in the same instant.
                    next_write += max(_LEAST_PAUSE, _PAUSE_PER_WRITE * (time.monotonic() - start))
        finally:
            if len(outcomes) > written:
                self._write(outcomes)

    def _write(self, outcomes: Outcomes) -> None:
        sums = {name: each.sums for name, each in self.identity.fingerprints.items()}
        contents = archive.Archive(
            outcomes.entropy, self.identity.settings, sums, outcomes.columns()
        )
        archive.write(self.path, contents)
