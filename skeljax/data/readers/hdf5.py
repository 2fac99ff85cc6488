"""Tells DeepLabCut's HDF5 files from SLEAP's, and hands each to its reader."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

from skeljax.data.readers import deeplabcut, hdf5_files, sleap
from skeljax.data.readers.libraries import reading_as
from skeljax.data.readers.recording import Detections, Recording
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import Skeleton

_KIND = "DeepLabCut's or SLEAP's HDF5"


def read(path: Path, reading: Reading, expected: Skeleton | None) -> Recording:
    with reading_as(_KIND):
        file = hdf5_files.opened(path)  # It closes once the recording has been read.
        tables = [name for name in file if "pandas_type" in file[name].attrs]
        if len(tables) == 1:
            found = deeplabcut.read_hdf5(file[tables[0]], reading, expected)
        elif "tracks" in file and "node_names" in file:
            found = sleap.read_analysis(file)
        else:
            raise UserError(
                f"is not {_KIND}, but holds {', '.join(file)[:80] or 'nothing'}. Save the poses "
                "with numpy.save, as [frames, joints, values]."
            )

    def batches() -> Iterator[Detections]:
        with reading_as(_KIND):
            yield from found.batches()

    return dataclasses.replace(found, detections=batches())
