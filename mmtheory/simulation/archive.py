"""The checkpoint's file format, which docs/simulation.md describes."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray

from mmtheory.numerics.arrays import Floats
from mmtheory.numerics.errors import InputValueError
from mmtheory.numerics.files import replacing
from mmtheory.simulation import version_1

VERSION = 2
_HEADER = "mmtheory_checkpoint"


@dataclass(frozen=True, eq=False)
class Archive:
    """What a checkpoint file holds."""

    entropy: list[int]
    experiment: dict[str, Any]
    fingerprints: dict[str, Floats]
    columns: dict[str, NDArray[Any]]  # the first axis of each is the trial
    version: int = VERSION


def write(path: Path, archive: Archive) -> None:
    """Put an archive in the place of the file, all at once."""
    header = {
        "version": archive.version,
        "entropy": archive.entropy,
        "fields": list(archive.columns),
        "experiment": archive.experiment,
        "fingerprints": {name: sums.tolist() for name, sums in archive.fingerprints.items()},
    }
    entries: dict[str, Any] = {_HEADER: json.dumps(header), **archive.columns}
    with replacing(path) as file:
        np.savez(file, **entries)


def read(path: Path) -> Archive:
    """Return all that was written to a file of any version so far, or refuse the file."""
    with path.open("rb") as file:
        try:
            header, columns = _intact_entries(file)
            if header["version"] <= VERSION:
                return _checked_archive(header, columns)
        except MemoryError:
            raise
        except Exception as error:
            # A damaged byte can make zipfile raise nearly anything: it may read as encryption, as
            # an unknown compression, or as an offset before the start of the file.
            raise InputValueError(f"{path} is not an mmtheory checkpoint, or is damaged") from error
    raise InputValueError(
        f"the checkpoint {path} has format version {header['version']}, and this mmtheory reads "
        f"versions up to {VERSION}; upgrade it"
    )


def _intact_entries(file: BinaryIO) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """Read the header and the columns, with two checks that ``numpy.load`` does not make."""
    # A damaged length in a zip file's directory hides the entries after it. The record that ends
    # the file has their true number, in two bytes that start 12 from the end.
    file.seek(-12, os.SEEK_END)
    count = int.from_bytes(file.read(2), "little")
    with ZipFile(file) as zipped:
        zipped.getinfo(f"{_HEADER}.npy")  # so that some other large archive is not read through
        # NumPy stops reading where an array's shape says, so a damaged shape skips the checksum.
        if len(zipped.namelist()) != count or zipped.testzip() is not None:
            raise BadZipFile("an entry is missing, or fails its checksum")
        entries = {}
        for name in zipped.namelist():
            with zipped.open(name) as entry:
                array = np.lib.format.read_array(entry, allow_pickle=False)
            entries[name.removesuffix(".npy")] = array
    return json.loads(str(entries.pop(_HEADER))), entries


def _checked_archive(header: dict[str, Any], columns: dict[str, NDArray[Any]]) -> Archive:
    if header["version"] == 1:
        fields = version_1.measured_fields(header["experiment"]) if columns else []
        header = header | {"fields": fields, "fingerprints": {}}
    if set(columns) != set(header["fields"]) or len(set(map(len, columns.values()))) > 1:
        raise BadZipFile("a field is missing, or lacks some trials")
    return Archive(
        entropy=[int(word) for word in header["entropy"]],
        experiment=dict(header["experiment"]),
        fingerprints={name: np.array(sums, float) for name, sums in header["fingerprints"].items()},
        columns=columns,
        version=header["version"],
    )
