"""The TFDS builder, which writes any dataset's clips to ArrayRecord files in their order."""

import functools
import itertools
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from absl import logging
from array_record.python.array_record_module import ArrayRecordWriter
from tensorflow_datasets.core.utils import gcs_utils

from skeljax.core.clip import Clip
from skeljax.data.catalogue import Entry
from skeljax.data.prepared import SHARD_CLIPS
from skeljax.skeleton import Skeleton

# Otherwise TFDS may ask Google Cloud Storage about every builder.
gcs_utils._is_gcs_disabled = True


def write_dataset(folder: Path, clips: Iterator[tuple[Entry, Clip]], count: int) -> None:
    """Makes `folder` a TFDS dataset of `count` clips. Its parent is used as scratch space."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity(logging.ERROR)
    try:
        builder = SkeletonClips(clips, count, data_dir=folder.parent)
        builder.download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False)
        )
    finally:
        logging.set_verbosity(verbosity)
    shutil.move(builder.data_dir, folder)


def read_dataset(folder: Path, skeleton: Skeleton) -> Iterator[Clip]:
    """The clips that `write_dataset` wrote, in their order."""
    for example in tfds.builder_from_directory(folder).as_data_source(split="clips"):
        scores = np.stack(example["confidence"]) if len(example["confidence"]) else None
        yield Clip(np.stack(example["joints"]), skeleton, scores)


class SkeletonClips(tfds.core.dataset_builder.ShardBasedBuilder):
    """Clips at their true lengths, in one split, since protocols share them.

    Shard by shard, TFDS neither shuffles nor holds more than one shard in memory.
    """

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, clips: Iterator[tuple[Entry, Clip]], count: int, data_dir: Path) -> None:
        first = next(clips)
        self._clips = itertools.chain([first], clips)
        self._count = count
        self._joints, self._dimensions = first[1].joints.shape[2:]
        super().__init__(data_dir=data_dir, file_format="array_record")

    def _info(self) -> tfds.core.DatasetInfo:
        def bodies(*shape: int) -> tfds.features.Sequence:
            frames = tfds.features.Tensor(shape=(None, *shape), dtype=np.float32, encoding="bytes")
            return tfds.features.Sequence(frames)

        features = {
            "id": tfds.features.Text(),
            "label": np.int64,
            "length": np.int64,
            "joints": bodies(self._joints, self._dimensions),
            "confidence": bodies(self._joints),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description="Skeleton clips prepared by skeljax.",
            features=tfds.features.FeaturesDict(features),
            disable_shuffling=True,
        )

    def _shard_iterators_per_split(self, dl_manager: Any) -> dict[str, list[Callable]]:
        starts = range(0, self._count, SHARD_CLIPS)
        return {"clips": [functools.partial(self._shard, start) for start in starts]}

    def _shard(self, start: int) -> Iterator[tuple[int, dict[str, Any]]]:
        for key, (entry, clip) in enumerate(itertools.islice(self._clips, SHARD_CLIPS), start):
            yield (
                key,
                {
                    "id": ascii(entry.id)[1:-1],
                    "label": entry.label,
                    "length": len(clip),
                    "joints": list(clip.joints),
                    "confidence": [] if clip.confidence is None else list(clip.confidence),
                },
            )

    def _example_writer(self) -> tfds.core.ExampleWriter:
        return _UncompressedWriter(self.info.file_format)

    def _log_download_bytes(self) -> None:
        """TFDS would print to standard output."""

    def _log_download_done(self) -> None:
        """The same."""


class _UncompressedWriter(tfds.core.ExampleWriter):
    """Coordinates hardly compress, and unpacking them would take most of the pipeline's time."""

    def write(self, path: Any, examples: Iterator[tuple[int, bytes]]) -> None:
        writer = ArrayRecordWriter(str(path), "group_size:1,uncompressed")
        try:
            for _, example in examples:
                writer.write(example)
            writer.close()
        except RuntimeError as error:  # a full disk, for one
            raise OSError(str(error)) from error
