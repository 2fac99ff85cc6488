"""What a model records about its training clips."""

from typing import Any

import numpy as np

from skeljax.data.appearance import Appearance
from skeljax.data.arrays import clips_from_batch
from skeljax.data.dataset import Dataset
from skeljax.settings import Reading

SAMPLE = 400


def survey(dataset: Dataset, reading: Reading) -> dict[str, Any]:
    """The fields of a model's `Spec` that are measured on the training clips."""
    usable = np.random.default_rng(0).permutation(dataset.train[dataset.bodies[dataset.train] > 0])
    # The classes take turns, so that a rare one's postures are known too.
    usable = usable[np.argsort(dataset.labels[usable], kind="stable")]
    labels = dataset.labels[usable]
    turns = np.arange(len(usable)) - np.searchsorted(labels, labels)
    (batch,) = dataset.fetch([usable[np.argsort(turns, kind="stable")[:SAMPLE]]])
    lengths = batch.length if dataset.lengths is None else dataset.lengths[usable]
    clips = clips_from_batch(batch, dataset.shape.skeleton)
    return {
        "typical_frames": int(np.median(lengths)),
        "appearance": Appearance.of(clips, dataset.up).to_json(),
        "estimator": dataset.estimator,
    }
