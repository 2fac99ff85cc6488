"""The tf.data pipeline: from the numbers of prepared clips to padded batches."""

import atexit
import contextlib
import functools
import math
import os
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from skeljax.core.clip import Batch, ClipShape
from skeljax.data.prepared import SHARD_CLIPS, damage_named, shard_paths

_PREFETCHED = 2


def fetch(folder: Path, shape: ClipShape, numbers: Iterable[np.ndarray]) -> Iterator[Batch]:
    """One batch for each array of clip numbers, in order, a few batches ahead of the caller."""
    tf = _tensorflow()
    stopped = threading.Event()
    errors: list[Exception] = []

    def records() -> Iterator[np.ndarray]:
        try:
            with contextlib.closing(_Shards(folder)) as shards:
                for batch in numbers:
                    if stopped.is_set():
                        return
                    yield shards.read(batch)
        except Exception as error:  # TensorFlow would replace it with one of its own
            errors.append(error)

    options = tf.data.Options()
    options.autotune.enabled = False  # it would spend memory on longer queues
    options.threading.max_intra_op_parallelism = 1
    batches = (
        tf.data.Dataset.from_generator(records, output_signature=tf.TensorSpec([None], tf.string))
        .map(_decoder(shape), num_parallel_calls=2, deterministic=True)
        .prefetch(_PREFETCHED)
        .with_options(options)
        .as_numpy_iterator()
    )

    def drain() -> None:
        """TensorFlow's threads must have left `records` before the interpreter exits."""
        stopped.set()
        for _ in batches:
            pass

    atexit.register(drain)
    try:
        for batch in batches:
            yield Batch(batch["joints"], batch.get("confidence"), batch["length"])
    finally:
        if not stopped.is_set():
            atexit.unregister(drain)
            drain()
    if errors:
        raise errors[0]


class _Shards:
    """Random access to the serialised clips of a prepared folder."""

    def __init__(self, folder: Path) -> None:
        from array_record.python.array_record_module import ArrayRecordReader

        self._folder = folder
        options = "readahead_buffer_size:0,max_parallelism:0"
        self._readers = [
            ArrayRecordReader(str(path), options, file_reader_buffer_size=1 << 15)
            for path in shard_paths(folder)
        ]

    def read(self, numbers: np.ndarray) -> np.ndarray:
        records = np.empty(len(numbers), object)
        with damage_named(self._folder):
            for row, number in enumerate(numbers.tolist()):
                shard, place = divmod(number, SHARD_CLIPS)
                (records[row],) = self._readers[shard].read([place])
        return records

    def close(self) -> None:
        self._readers.clear()


def _decoder(shape: ClipShape) -> Any:
    """Parses records into what `ClipShape.batch` would give, without holding Python's lock."""
    tf = _tensorflow()
    bodies = tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True)
    features = {"length": tf.io.FixedLenFeature([], tf.int64), "joints": bodies}
    if shape.has_confidence:
        features["confidence"] = bodies
    frames = (shape.max_frames, len(shape.skeleton))

    def padded(bodies: Any, body_shape: tuple[int, ...]) -> Any:
        """Each body is a string of floats, so decoding to a fixed length pads its frames."""
        slots = tf.pad(bodies, [[0, 0], [0, shape.slots - tf.shape(bodies)[1]]], constant_values="")
        values = tf.io.decode_raw(slots, tf.float32, fixed_length=4 * math.prod(body_shape))
        return tf.reshape(values, [-1, shape.slots, *body_shape])

    @tf.autograph.experimental.do_not_convert
    def decode(records: Any) -> dict[str, Any]:
        clips = tf.io.parse_example(records, features)
        joints = padded(clips["joints"], (*frames, shape.dimensions))
        batch = {"joints": joints, "length": tf.cast(clips["length"], tf.int32)}
        if shape.has_confidence:
            known = tf.reduce_any(clips["confidence"] != "", 1)[:, None, None, None]
            seen = tf.cast(tf.reduce_any(joints != 0, -1), tf.float32)
            batch["confidence"] = tf.where(known, padded(clips["confidence"], frames), seen)
        return batch

    return decode


@functools.cache
def _tensorflow() -> Any:
    """TensorFlow, silenced, and kept off the accelerators, which are JAX's."""
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # unused, and announced at any log level
    # Reuse the batches' memory. Fresh pages from the system cost more than all the other work.
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
    import tensorflow as tf

    with contextlib.suppress(RuntimeError):  # the caller is already using TensorFlow
        tf.config.set_visible_devices([], "GPU")
    return tf
