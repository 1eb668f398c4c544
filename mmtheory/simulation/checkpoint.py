"""Finished trials on disk. docs/simulation.md describes the format."""

import hashlib
import json
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self, TypeAlias
from zipfile import BadZipFile

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import ArrayLike, NDArray

from mmtheory.numerics.errors import InputTypeError, InputValueError

Outcome: TypeAlias = dict[str, ArrayLike]

VERSION = 1
_HEADER = "mmtheory_checkpoint"
_LEAST_PAUSE = 0.5  # seconds between writes


class Checkpoint:
    """The outcomes of trials 0, 1, 2, ... of one experiment, mirrored in a file if there is one.

    As a context manager it reads the file on entry, and writes it on any exit.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None,
        experiment: Mapping[str, Any],
        entropy: list[int],
        *,
        adopt_entropy: bool,
    ) -> None:
        if not isinstance(path, str | os.PathLike | None):
            raise InputTypeError(f"checkpoint must be the path of a file, got {path!r}")
        self.path = None if path is None else Path(path).expanduser().resolve()
        self.experiment, self.entropy, self.adopt_entropy = dict(experiment), entropy, adopt_entropy
        self.outcomes: list[Outcome] = []
        self._written, self._next_write = 0, 0.0

    def __enter__(self) -> Self:
        if self.path is None:
            return self
        if self.path.is_dir() or not self.path.parent.is_dir():
            raise InputValueError(
                f"checkpoint must be a file in a folder that exists, got {self.path}"
            )
        if self.path.exists() and self.path.stat().st_size:
            self._read(self.path)
        else:
            self._write()  # so that a folder that cannot be written fails before any work
        return self

    def __exit__(self, *exception: object) -> None:
        if len(self.outcomes) > self._written:
            self._write()

    def add(self, outcome: Outcome) -> None:
        """Keep the next trial's outcome."""
        self.outcomes.append(outcome)
        if time.monotonic() >= self._next_write:
            self._write()

    def columns(self) -> dict[str, NDArray[Any]]:
        """Return the outcomes by name, with the trial as first axis."""
        names = self.outcomes[0] if self.outcomes else ()
        return {name: np.array([outcome[name] for outcome in self.outcomes]) for name in names}

    def _read(self, path: Path) -> None:
        try:
            with path.open("rb") as file, NpzFile(file, allow_pickle=False) as archive:
                header = json.loads(str(archive[_HEADER]))
                theirs: dict[str, Any] = {"version": header["version"]}
                ours: dict[str, Any] = {"version": VERSION}
                if theirs == ours:
                    self.entropy = header["entropy"] if self.adopt_entropy else self.entropy
                    theirs = {**header["experiment"], "seed entropy": header["entropy"]}
                    ours = {**self.experiment, "seed entropy": self.entropy}
                columns = {name: archive[name] for name in archive.files if name != _HEADER}
            rows = zip(*columns.values(), strict=True)
            self.outcomes = [dict(zip(columns, row, strict=True)) for row in rows]
        except (BadZipFile, KeyError, TypeError, ValueError) as error:
            raise InputValueError(f"{path} is not an mmtheory checkpoint, or is damaged") from error
        for name in ours | theirs:
            if theirs.get(name) != ours.get(name):
                raise InputValueError(
                    f"the checkpoint {path} is of another experiment: its {name} is "
                    f"{theirs.get(name)}, not {ours.get(name)}. Give another path."
                )
        self._written = len(self.outcomes)

    def _write(self) -> None:
        if self.path is None:
            return
        start = time.monotonic()
        header = {"version": VERSION, "experiment": self.experiment, "entropy": self.entropy}
        arrays: dict[str, Any] = {_HEADER: json.dumps(header), **self.columns()}
        draft = self.path.with_name(f".{self.path.name}.{os.getpid()}.tmp")
        try:
            with draft.open("wb") as file:
                np.savez(file, **arrays)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)
        self._written = len(self.outcomes)
        # However long the file grows, writing it takes at most a twentieth of the time.
        self._next_write = start + max(_LEAST_PAUSE, 20 * (time.monotonic() - start))


def digest(*arrays: ArrayLike) -> str:
    """Name some numbers in 16 characters, ignoring the last bits, on which machines differ."""
    state = hashlib.sha256()
    for array in arrays:
        mantissa, exponent = np.frexp(np.asarray(array, dtype=float))
        rounded = np.ldexp(np.rint(mantissa * 2.0**36), exponent - 36) + 0.0  # -0.0 becomes 0.0
        state.update(str(rounded.shape).encode() + rounded.astype("<f8").tobytes())
    return state.hexdigest()[:16]
