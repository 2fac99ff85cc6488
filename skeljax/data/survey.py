"""What a model records about its training clips."""

from typing import Any

import numpy as np

from skeljax.data.dataset import Dataset
from skeljax.settings import Reading


def survey(dataset: Dataset, reading: Reading) -> dict[str, Any]:
    """The fields of a model's `Spec` that are measured on a sample of the training clips."""
    sample = np.random.default_rng(0).permutation(dataset.train)[:128]
    return {"typical_frames": int(np.median(next(dataset.fetch([sample])).length))}
